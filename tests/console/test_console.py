"""The console, as someone at a browser uses it."""

import json
import re
import subprocess
from urllib.parse import quote

import numpy as np
import pytest
from harness import ASYNC, ROOT, Daemon
from selenium.webdriver.common.keys import Keys

HOSTILE = "<img src=x onerror=alert(1)>\"'&amp;\\/%2F#?é😀"


def run(page, program, inputs="", verb="run", wrt="", outputs=""):
    page.go("playground")
    fields = {"program": program, "inputs": inputs, "verb": verb, "wrt": wrt, "outputs": outputs}
    for name, text in fields.items():
        page.paste(f"[name={name}]", text)
    page.find("[name=program]").send_keys(Keys.CONTROL, Keys.ENTER)
    page.find("#results[aria-busy=false]")


def choose(page, view, name):
    page.go(f"{view}/{quote(name, safe='')}")
    page.until(lambda: page.texts("#detail h2") == [name] and not page.texts("[aria-busy=true]"))


def boxes(page):
    """Each node's label, and its left, top, right and bottom."""
    return page.evaluate(
        """[...document.querySelectorAll(".node")].map((node) => {
            const {left, top, right, bottom} = node.querySelector("rect").getBoundingClientRect();
            return [node.querySelector("title").textContent, left, top, right, bottom];
        })"""
    )


def start_training(api, steps):
    api.store("w", np.ones(50_000))
    call = {"program": "mean(sin(w) ** 2)", "wrt": ["w"], "steps": steps}
    return api.post("/v1/train", call, ASYNC).ok().json()["id"]


# ---- The files ----


def test_every_file_is_served_as_it_is_and_under_the_policy(api):
    files = [path for path in (ROOT / "server/console").iterdir() if path.suffix != ".c"]
    assert len(files) > 10
    for path in files:
        reply = api.get("/" if path.suffix == ".html" else f"/console/{path.name}").ok()
        assert reply.body == path.read_bytes(), path.name
        policy = reply.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and not re.search(r"unsafe|\*|:", policy)
    api.get("/console/console.c").fails(404, "not_found")
    api.get("/console/..%2Fmain.c").fails(404, "not_found")


def test_the_policy_stops_markup(page):
    attempt = "(() => { try { document.body.innerHTML = '<b>' } catch (e) { return e.name } })()"
    assert page.evaluate(attempt) == "TypeError"
    assert "Trusted" in page.complaints()[0]


# ---- The playground ----


def test_a_gradient_and_its_curl_line(page, api):
    api.store("it's", np.array([1.0, 2.0]))
    run(page, "sum(`it's` * x ** 2)", '{"x": [3, -4]}', "grad", "x")
    assert page.texts("#results td") == ["41", "6", "-16"]
    (command,) = page.texts(".command")
    printed = subprocess.run(["sh", "-c", command], capture_output=True, check=True).stdout
    assert json.loads(printed)["grads"]["x"]["data"] == [6, -16]


def test_elements_are_shown_exactly(page):
    run(page, "x + 0", '{"x": {"dtype": "int64", "data": [9007199254740993, -1]}}')
    assert page.texts("#results td") == ["9007199254740993", "-1"]
    run(page, "x + 0", '{"x": [NaN, "-Infinity", 1e-7, 1e300]}')
    assert page.texts("#results td") == ["NaN", "-Infinity", "1e-7", "1e+300"]


def test_errors_are_marked_where_they_are(page):
    run(page, "a = 1\n`é😀` = a + tahn(a)")
    assert page.texts("mark") == ["tahn"]
    assert page.texts(".copy div:has(mark)") == ["`é😀` = a + tahn(a)"]
    page.sees("#results .failure", "unknown_op")
    run(page, "x", '{"x": [1, 2,]}')
    assert page.texts("mark") == ["]"]
    page.sees("#results .failure", "inputs:1:13")


def test_a_huge_reply_is_not_read(page):
    run(page, "ones([3000, 2000])")
    page.sees("#results .failure", "too_large")


def test_each_example_works_but_the_mistake(page):
    page.go("playground")
    choice = page.find("[name=example]")
    for title in page.texts("[name=example] option:not([hidden])"):
        choice.send_keys(Keys.DOWN)
        page.find("#results[aria-busy=false]")
        assert page.texts("[name=example] option:checked") == [title]
        assert bool(page.texts("#results .result")) == (title != "A mistake"), title
    assert page.texts("mark") == ["@"]


# ---- Tensors ----


def test_tensors_come_in_pages(page, api):
    names = [f"t{i:03}" for i in range(120)]
    api.post("/v1/tensors", dict.fromkeys(names, 1)).ok()
    page.go("tensors")
    for button, start in ("Next", 50), ("Next", 100), ("Previous", 50):
        page.find(".entries[aria-busy=false]")
        page.press(button)
        page.until(lambda at=start: page.texts(".entries span") == names[at : at + 50])
    page.type("[type=search]", "t11")
    page.until(lambda: page.texts(".entries span") == names[110:])


def test_a_large_tensor_is_summed_up_by_the_daemon(page, api):
    x = np.random.default_rng(0).normal(size=(2, 1000, 1500)).astype("float32")
    x[0, 1, 1:4], x[1, 8, 12] = np.nan, np.inf
    api.store("x", x)
    page.evaluate("performance.clearResourceTimings()")
    choose(page, "tensors", "x")
    facts, finite = page.facts("min"), x[np.isfinite(x)].astype("float64")
    for key, value in ("min", finite.min()), ("mean", finite.mean()), ("max", finite.max()):
        assert float(facts[key]) == pytest.approx(value, rel=1e-4)
    assert (facts["NaN"], facts["infinite"]) == ("3", "1")
    sizes = page.evaluate("performance.getEntriesByType('resource').map((r) => r.decodedBodySize)")
    assert 0 < sum(sizes) < x.nbytes / 20

    page.type("[type=number]", "1")
    page.sees("#detail", "[1, ::8, ::12]")
    page.find("canvas").send_keys(Keys.DOWN, Keys.RIGHT)
    assert page.texts("output") == ["[1, 8, 12] = Infinity"]


@pytest.mark.parametrize(
    ("array", "cells", "bars"),
    [
        (np.float16(2.5), ["2.5"], ["2.5: 1"]),
        (np.array([True, False, True]), ["true", "false", "true"], ["0: 1", "1: 2"]),
        (np.full((1,) * 15 + (2,), 2**62 + 1), [str(2**62 + 1)] * 2, None),
        (np.repeat(np.uint8([3, 5]), 20), [], ["3: 20", "4: 0", "5: 20"]),
        (np.full((1, 2), np.nan), ["NaN", "NaN"], []),
        (np.array([-1.7e308, 1.7e308]), ["-1.7e+308", "1.7e+308"], None),
        (np.zeros((3, 0, 2)), [], []),
    ],
    ids=["rank 0", "bool", "rank 16", "bytes", "NaN", "extremes", "empty"],
)
def test_any_rank_and_dtype(page, api, array, cells, bars):
    api.store("x", array)
    choose(page, "tensors", "x")
    assert page.texts("main .failure") == []
    assert page.texts("#detail td") == cells
    assert bars is None or page.texts("rect title") == bars


# ---- Graphs ----


def test_a_graph_flows_downwards_without_overlaps(page, api):
    api.put("/v1/graphs/g", "h = tanh(x @ W + b); loss = mean((h + x - y) ** 2)").ok()
    choose(page, "graphs", "g")
    found = boxes(page)
    top = {label.split()[0]: box[1] for label, *box in found}
    assert top["x"] < top["matmul(_,"] < top["h"] < top["loss"] and top["y"] < top["loss"]
    assert sorted(page.texts(".free text")) == ["W", "b", "x", "y"]
    assert page.texts(".output text") == ["loss = mean(_)"]
    assert len(page.texts(".edge[marker-end]")) == 11
    for i, (_, left, above, right, _) in enumerate(found):
        assert all(o[2] != above or o[3] < left or right < o[1] for o in found[:i])


def test_thousands_of_nodes_come_in_pages(page, api):
    lines = [f"h{i + 1} = tanh(h{i} @ W{i}) + h{i // 2}" for i in range(1500)]
    api.put("/v1/graphs/deep", "\n".join(lines)).ok()
    choose(page, "graphs", "deep")
    assert page.facts("nodes")["nodes"] == "6,001"
    assert len(page.texts(".node")) == 200
    page.press("Next")
    page.sees("#detail", "Nodes 201 to 400")
    assert len(page.texts(".node:not(.earlier)")) == 200 and page.texts(".earlier")


# ---- Jobs and status ----


def test_a_loss_curve_grows_until_the_job_is_cancelled(page, api):
    job = start_training(api, 10_000_000)
    try:
        page.go("jobs")
        curve = "document.querySelector('.curve')?.getAttribute('d') ?? ''"
        page.until(lambda: "L" in page.evaluate(curve))
        page.press("Cancel")
        page.sees("#detail .state", "cancelled")
        assert api.get(f"/v1/jobs/{job}").json()["state"] == "cancelled"
    finally:
        api.delete(f"/v1/jobs/{job}")


def test_a_finished_job_shows_every_loss_or_its_error(page, api):
    job = start_training(api, 30)
    api.get(f"/v1/jobs/{job}?wait=60").ok()
    page.go(f"jobs/{job}")
    curve = "document.querySelector('.curve')?.getAttribute('d') ?? ''"
    page.until(lambda: page.evaluate(curve).count("L") == 29)
    failing = api.post("/v1/run", {"program": "nowhere"}, ASYNC).json()
    page.go(f"jobs/{failing['id']}")
    page.sees("#detail .failure", "unknown_name")


def test_the_status_follows_the_daemon(page, api):
    api.store("x", np.zeros(3 << 17))
    page.until(lambda: page.facts("holds")["holds"] == "3 MiB")
    assert "MiB" in page.texts(".figure")[0]


# ---- The frame ----


def test_names_stay_text(page, daemon):
    with daemon.client() as client:
        there = {"Tensord-Workspace": "<b>é".encode()}
        client.post("/v1/tensors", {HOSTILE: 1, "..": 2, "NaN": 3, "__proto__": 4}, there).ok()
        graph = f"/v1/graphs/{quote(HOSTILE, safe='')}"
        client.put(graph, f"`{HOSTILE}` + 1", there).ok()
        client.post(f"{graph}/run", {}, there | ASYNC).ok()
    page.type("#workspace", "<b>é", Keys.ENTER)
    page.sees("dd", "<b>é")
    for name, value in (HOSTILE, "1"), ("..", "2"), ("NaN", "3"), ("__proto__", "4"):
        choose(page, "tensors", name)
        assert page.texts("#detail td") == [value]
        assert page.texts(".entries [aria-current] span") == [name]
    choose(page, "graphs", HOSTILE)
    assert page.texts(".free title") == [HOSTILE]
    page.go("jobs")
    page.sees("#detail h2", HOSTILE)
    run(page, f"`{HOSTILE}!`")
    page.sees("#results .failure", "<img")
    assert page.texts("main img, main b") == []


def test_it_fits_a_narrow_screen_in_either_theme(page, api):
    api.store("long" * 60, np.ones((300, 300)))
    api.put("/v1/graphs/wide", f"stack([{', '.join(f'x{i}' for i in range(24))}])").ok()
    shade = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(shade)
    page.emulate(360, 700, "dark")
    try:
        for address in "playground", f"tensors/{'long' * 60}", "graphs/wide", "jobs", "status":
            page.go(address)
            page.sees("nav [aria-current]", address.split("/")[0].title())
            page.until(lambda: not page.texts("[aria-busy=true]"))
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
        assert page.evaluate(shade) != light
        page.find("#theme").send_keys(Keys.ENTER)
        assert page.evaluate(shade) == light
    finally:
        page.emulate()


def test_it_asks_for_a_token(browser, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text("open-sesame compute lab\n")
    with Daemon("--tokens-file", tokens) as guarded:
        browser.open(guarded.port)
        browser.find("dialog[open]")
        browser.driver.switch_to.active_element.send_keys("wrong", Keys.ENTER)
        browser.sees("#refusal:not([hidden])", "not one of")
        browser.type("#token", "open-sesame", Keys.ENTER)
        browser.sees("#results", "Gradients")
        assert browser.find("#workspace").get_property("value") == "lab"
        assert "$TENSORD_TOKEN" in browser.texts(".command")[0]
        assert "open-sesame" not in browser.driver.page_source + browser.driver.current_url
        browser.press("Sign out")
        browser.find("dialog[open]")
        assert browser.evaluate("sessionStorage.length") == 0
    assert browser.complaints() == []
