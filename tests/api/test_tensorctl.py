"""tensorctl, and through it the client library, against a real daemon."""

import gzip
import io
import json
import re
import shlex
import signal
import socket

import numpy as np
import pytest
from ctl import Ctl
from harness import PATIENCE, make_certificate, to_npy
from numpy.testing import assert_allclose, assert_array_equal
from onnx_writer import external, model, node, port, tensor
from relay import BUSY, CUT_REPLY, LOSE_REPLY, Relay

W = np.array([[1.0, 2], [3, 4]])


@pytest.fixture
def ctl(api, tmp_path):
    return Ctl(api.port, tmp_path, TENSORD_WORKSPACE=api.workspace)


@pytest.fixture
def proxy(api):
    """The client asks for the status by itself, to learn of a restart."""
    with Relay(api.port, unwatched=["/v1/status"]) as running:
        yield running


@pytest.fixture
def far(api, proxy, tmp_path):
    """tensorctl behind the proxy."""
    return Ctl(proxy.server_port, tmp_path, TENSORD_WORKSPACE=api.workspace)


@pytest.fixture(autouse=True)
def classic_notation():
    """From 2.3 on, NumPy turns to exponents sooner for float16 and float32."""
    newer = np.lib.NumpyVersion(np.__version__) >= "2.3.0"
    with np.printoptions(legacy="2.2" if newer else False):
        yield


def samples(rng):
    for dtype in ("float16", "float32", "float64"):
        for shape in ((), (3,), (30,), (2, 3, 9), (1001,), (7, 2, 80)):
            for scale in (1, 1e-5, 1e3) if dtype == "float16" else (1, 1e-5, 1e7, 1e20):
                values = rng.uniform(1, 9, shape) * rng.choice([-1, 1], shape)
                yield np.array(values * scale, dtype)
                yield np.array(np.round(values, 1) * scale, dtype)
        yield np.array([0.5, np.nan, -np.inf, -0.0, 20], dtype)
        yield np.array([np.inf, np.nan], dtype)
        yield np.array([1e-3, np.nan, 60000], dtype)
    yield from map(
        np.array, ([1e-300, 1.5], [0.1 + 0.2, 0.999999999], 1e16, -0.0, np.nan, True, -7)
    )
    yield from (np.zeros((0, 3)), np.zeros(3), np.array([True, True]), np.array([-(2**63), 5]))
    yield from (rng.integers(-99, 999, (40, 40), "int16"), rng.random((3, 20)) > 0.5)


def test_tensors_print_as_numpy_prints_them(api, ctl, rng):
    arrays = {f"a{i}": array for i, array in enumerate(samples(rng))}
    for name, array in arrays.items():
        api.store(name, array)
    program = "\n".join(f"o{name} = {name}" for name in arrays)
    printed = ctl("run", program, "--outputs", ",".join(f"o{name}" for name in arrays))
    shown = dict(re.findall(r"^o(a\d+) = (.*?)\n(?=oa|\Z)", printed, re.M | re.S))
    for name, a in arrays.items():
        assert shown[name] == (np.array2string(a, prefix=f"o{name} = ") if a.ndim else str(a))


def test_only_the_edges_of_a_large_tensor_are_fetched(api, far, proxy, rng):
    x = rng.normal(size=(40, 5, 300)).astype("float32")
    api.store("NaN", x)
    assert far("get", "NaN") == f"{x}\n"
    assert far("get", "NaN", "--slice", "::-2,1") == f"{x[::-2, 1]}\n"
    assert proxy.received < 2000
    assert far("get", "NaN", "--slice=0", "--all") == np.array2string(x[0], threshold=9999) + "\n"


def test_every_kind_of_file_goes_in(api, ctl, tmp_path):
    csv = b"Title\r\n\r\nid;a;b\r\n7;1,0;2\r\n8;3;4\r\n"
    for content, name, *options in (
        (to_npy(W), "w.npy"),
        (gzip.compress(to_npy(W)), "w.npy.gz"),
        (to_npy(W), "-"),
        (b"1,2\n3,4\n", "-"),
        (" [[1,2],[3,4]]".encode("utf-16"), "w.txt"),
        (csv, "w.CSV", "--columns", "a,b"),
        (W.tobytes(), "w.dat", "--dtype", "float64", "--shape", "2,2"),
        (None, "[[1. 2.]\n [3, 4]]"),
    ):
        if content and name != "-":
            (tmp_path / name).write_bytes(content)
        assert "stored a/b ?: float64[2,2]" in ctl("put", "a/b ?", name, *options, stdin=content)
        assert_array_equal(api.load("a/b ?"), W)
        api.delete("/v1/tensors?prefix=a").ok()
    assert "--decimal=" in ctl.run("put", "x", "-", stdin=b"a;b\n1.234;5\n")[2]


def test_archives_listings_and_deletion(api, ctl, tmp_path):
    arrays = {f"{i:04}": np.int32([i]) for i in range(1005)}
    np.savez(tmp_path / "in.npz", **arrays)
    assert ctl("import", "in.npz", "--prefix", "m.", "-q") == ""
    listed = json.loads(ctl("ls", "--json"))["tensors"]
    assert [entry["name"] for entry in listed] == [f"m.{name}" for name in arrays]
    assert ctl("ls", "m.1004").splitlines()[1].split()[:5] == ["m.1004", "int32", "[1]", "4", "B"]
    ctl("export", "out.npz", "--prefix", "m.100")
    assert {k: v.item() for k, v in np.load(tmp_path / "out.npz").items()}["4"] == 1004
    ctl.fails(3, "rm", "absent", "m.0000")
    ctl("rm", "--force", "absent", "m.0001")
    assert ctl("rm", "--prefix", "m.") == "deleted 1003 tensors\n"


def test_calls(api, ctl, tmp_path):
    api.store("W", W)
    np.save(tmp_path / "x.npy", W[:1])
    wanted = 2 * W[:1].T @ W[:1] @ W
    call = ("grad", "sum((x @ W) ** 2)", "x=x.npy", "--wrt", "W")
    assert ctl(*call) == f"out = 149.0\ngrads/W = {np.array2string(wanted, prefix=' ' * 10)}\n"
    assert json.loads(ctl(*call, "--json"))["grads"]["W"]["data"] == wanted.tolist()
    ctl(*call, "-o", "g.npy")
    assert_array_equal(np.load(tmp_path / "g.npy"), wanted)
    assert ctl("run", "arange(2)", "-f", "csv").split() == ["0.0", "1.0"]
    ctl("run", "arange(100000)", "-o", "long.raw")
    assert (tmp_path / "long.raw").read_bytes() == np.arange(100000.0).tobytes()
    assert "two axes" in ctl.fails(1, "run", "zeros([1, 1, 1])", "-o", "cube.csv")
    assert not list(tmp_path.glob("*cube*")) + list(tmp_path.glob(".tensorctl*"))
    assert ctl(*call, "--store", "dW") == "out = 149.0\nstored dW: float64[2,2]\n"
    assert ctl("op", "sum", "dW", "axis=0", "keepdims=True") == f"{wanted.sum(0)[None]}\n"
    assert [t["name"] for t in api.get("/v1/tensors").json()["tensors"]] == ["W", "dW"]

    job = ctl("train", "sum((W - 1) ** 2)", "--wrt=W", "--optimizer=sgd", "--lr=.25", "-d").strip()
    assert "stored W" in ctl("jobs", "wait", job[:8])
    assert_allclose(api.load("W"), (W + 1) / 2)
    assert ctl("jobs").splitlines()[1].split()[:3] == [job[:8], "done", "train"]
    ctl("jobs", "wait", job, "-o", "result.safetensors")
    assert "--format npz" in ctl.fails(2, "jobs", "wait", job, "-o", "result.npz")


def test_a_call_reads_files_without_storing_them(start, tmp_path):
    (tmp_path / "tokens").write_text("0123456789abcdef0123 compute default\n")
    daemon = start("--tokens-file", tmp_path / "tokens")
    ctl = Ctl(daemon.port, tmp_path, TENSORD_TOKEN="0123456789abcdef0123")
    ctl.fails(5, "put", "x", "1")
    np.savez_compressed(tmp_path / "w.npz", W)
    for name, content in {
        "w.npy": to_npy(np.asfortranarray(W.astype(">u2"))),
        "w.json.gz": gzip.compress(b"[[1,2],[3,4]]"),
        "w": b"1,2\n3,4\n",
        "t.csv": b"Title\r\n\r\nwho;a;b: c\r\nAnn;1,0;2\r\nBo;3;4\r\n",
    }.items():
        (tmp_path / name).write_bytes(content)
    for value in ("w.npy", "w.npz", "w.json.gz", "@w", "t.csv:a,b: c"):
        assert ctl("run", "x / 1", f"x={value}") == f"{W}\n", value
    assert ctl("op", "add", "t.csv:a", "t.csv:2") == "[3. 7.]\n"
    assert "FILE.csv:a,b" in ctl.fails(1, "run", "x", "x=t.csv")
    assert json.loads(ctl.fails(1, "run", "x", "x=t.csv", "--json"))["error"]["code"] == "bad_file"
    ctl.fails(8, "run", "x", "x=absent.npy")


@pytest.mark.parametrize("shape", [(300, 290), (70, 2, 3, 5, 40), (1, 5, 7, 1)])
def test_a_call_reads_fortran_order(ctl, tmp_path, rng, shape):
    for dtype in "uint8", "int16", "float32", "int64":
        array = rng.integers(0, 256, shape).astype(dtype)
        np.save(tmp_path / "x.npy", np.asfortranarray(array))
        ctl("run", "y = x", "x=x.npy", "-o", "y.npy")
        assert_array_equal(np.load(tmp_path / "y.npy"), array, strict=True)


@pytest.mark.parametrize(("host", "proxied"), [("127.0.0.1", False), ("127.a.localhost", True)])
def test_only_a_loopback_address_goes_around_the_proxy(api, proxy, tmp_path, host, proxied):
    port = api.port
    settings = {
        "http_proxy": f"http://127.0.0.1:{proxy.server_port}",
        "no_proxy": "",
        "NO_PROXY": "",
    }
    proxy.faults = [(404, {}, b"")]
    Ctl(port, tmp_path, TENSORD_URL=f"{host}:{port}", **settings).run("rm", "x")
    assert bool(proxy.requests) == proxied


def test_the_wrong_command_names_the_right_one(ctl, tmp_path):
    np.savez(tmp_path / "two.npz", W, W)
    (tmp_path / "m.onnx").write_bytes(b"\x08")
    ctl("graph", "put", "f", "x + 1")
    ctl("put", "w", "1")
    for status, words, advice in (
        (2, "import m.onnx", "graph put NAME m.onnx"),
        (2, "run m.onnx", "graph put NAME m.onnx"),
        (2, "export m.onnx", "graph get"),
        (1, "run f x=1", "--graph"),
        (1, "put x two.npz", "tensorctl import"),
        (3, "rm w*", "--prefix"),
        (1, "train w*w --wrt w --distributed", "--mpi"),
    ):
        assert advice in ctl.fails(status, *words.split()), words
    assert "--graph" not in ctl.fails(1, "run", "g", "x=1")
    assert "--steps" in ctl("train", "w * w", "--wrt=w")


def test_graphs(ctl, tmp_path):
    (tmp_path / "f.txt").write_text("h = x * 2\r\nsum(h)\r\n", "utf-16")
    ctl("graph", "put", "f", "f.txt", "--outputs", "h")
    ctl("graph", "get", "f", "-o", "f.json")
    ctl("graph", "put", "g", "f.json")
    assert ctl("run", "-g", "g", "x=[1]") == "[2.]\n"
    onnx = model([node("MatMul", "x w", "y")], [port("x", [1, 2])], [tensor("w", np.float32(W))])
    (tmp_path / "m.onnx").write_bytes(onnx)
    ctl("graph", "put", "m", "m.onnx")
    ctl.fails(6, "graph", "put", "m", "m.onnx")
    ctl("graph", "put", "m", "m.onnx", "--overwrite")
    assert ctl("run", "-g", "m", "x=[[0,1]]") == "[[3. 4.]]\n"
    ctl("patch", "m.w", "0", "--slice", "1,0")
    ctl("graph", "get", "m", "-o", "tuned.onnx")
    ctl("graph", "put", "m", "tuned.onnx", "--overwrite")
    assert ctl("run", "-g", "m", "x=[[0,1]]") == "[[0. 4.]]\n"
    ctl("graph", "rm", "f", "m")
    assert [line.split()[0] for line in ctl("graph").splitlines()] == ["NAME", "g"]
    ctl.fails(8, "graph", "put", "m", "absent.onnx")


def test_a_graph_of_nodes_is_shown_indented_whatever_its_numbers(api, ctl):
    nodes = [{"name": 'y"', "op": "add", "inputs": [[0.5, 2], 10**20], "attrs": {}}]
    stored = api.put("/v1/graphs/g", {"nodes": nodes}).ok().json()
    assert ctl("graph", "get", "g") == json.dumps(stored, indent=2) + "\n"


@pytest.mark.parametrize("location", ["m.onnx.data", "m.onnx_data"])
def test_external_data_goes_with_its_model(api, ctl, tmp_path, location):
    w = tensor("w", np.float32(W), external(location=location))
    (tmp_path / "m.onnx").write_bytes(model([node("MatMul", "x w", "y")], [port("x", [2])], [w]))
    assert location in ctl.fails(3, "graph", "put", "m", "m.onnx")
    (tmp_path / location).write_bytes(np.float32(W).tobytes())
    ctl("graph", "put", "m", tmp_path / "m.onnx")
    ctl.fails(6, "graph", "put", "m", "m.onnx")
    assert [it["name"] for it in api.get("/v1/tensors").json()["tensors"]] == ["m.w"]
    assert_array_equal(api.load("m.w"), W)


def test_the_examples_in_the_manual_work(api, ctl, tmp_path):
    (tmp_path / "people.csv").write_text("height,weight\n1.8,80\n")
    api.store("w", W)
    ctl("export", "model.safetensors")
    roff = ctl("_manual").replace(r"\-", "-").replace(r"\(aq", "'")
    examples = re.findall(r"^tensorctl (.*)", roff, re.M)
    assert len(examples) > 20
    for example in examples:
        assert ctl.run(*shlex.split(example))[::2] == (0, ""), example


def test_errors_show_their_place_and_keep_the_terminal_safe(api, ctl):
    shown = ctl.fails(1, "run", "y = 1\n\t`表` = 2; y + nope(y) # \x1b[2J").splitlines()
    assert shown[1:] == [r"   2 |  `表` = 2; y + nope(y) # \u001b[2J", "     |" + " " * 16 + "^"]
    ctl("graph", "put", "f", "x @ x")
    assert ctl.fails(1, "run", "-g", "f", "x=[[1,2]]").endswith("   1 | x @ x\n     |   ^\n")
    assert r"a\u001b]0;\u0007" in ctl.fails(2, "get", "a\x1b]0;\x07")
    api.store("a\u202eb", W)
    assert r"a\u202eb" in ctl("ls")


def test_exit_statuses(api, ctl):
    version = api.store("W", W)["version"]
    for status, words, message in (
        (1, "put x [1,[2]]", "ragged"),
        (2, "gard x", 'did you mean "grad"'),
        (2, "get W --slise 0", 'did you mean "--slice"'),
        (2, "grad x", "--wrt"),
        (2, "put W", "NAME FILE"),
        (3, "get w", 'did you mean "W"'),
        (6, "put W 1 --new", ""),
        (6, f"patch W 1 --if-version {version + 1}", ""),
        (7, "train sum(W) --wrt W --steps 10000000 --timeout 0.01", "deadline"),
        (8, "put x absent.npy", "absent.npy"),
        (8, "get W -o absent/w.npy", "absent/w.npy"),
    ):
        assert message in ctl.fails(status, *words.split()), words
    assert json.loads(ctl.fails(3, "--json", "get", "x"))["error"]["code"] == "not_found"
    assert_array_equal(api.load("W"), W)
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"--url=127.0.0.1:{closed.getsockname()[1]}"
        assert "refused" in ctl.fails(4, "status", url, "--retries=1")
        ctl.fails(1, "health", url)
        ctl.fails(1, "health", f"--url=127.0.0.1:{silent.getsockname()[1]}", "--timeout=0.05")


def test_tls_and_tokens(start, tmp_path):
    token = "0123456789abcdef0123"
    daemon = start(*make_certificate(tmp_path), "--token", token)
    ctl = Ctl(0, tmp_path, TENSORD_URL=f"https://127.0.0.1:{daemon.port}/")
    assert "--ca-file" in ctl.fails(4, "status")
    assert "https://" in ctl.fails(9, "status", "--retries=0", f"--url=127.0.0.1:{daemon.port}")
    assert ctl("health", "--ca-file", "cert") == "ok\n"
    ctl.env["TENSORD_CA_FILE"] = "cert"
    assert "TENSORD_TOKEN" in ctl.fails(5, "status")
    assert "control character" in ctl.fails(2, "status", "--token", "a\r\nHost: b")
    ctl.env["TENSORD_TOKEN"] = token + "\n"
    assert "role: write" in ctl("status")


def test_a_terminal_shows_progress_and_ctrl_c_cancels(api, ctl):
    api.store("W", np.ones((200, 200)))
    with ctl.on_terminal("train", "sum(W @ W)", "--wrt=W", "--steps=10000000") as (process, read):
        read(b"/10000000  loss")
        process.send_signal(signal.SIGINT)
        read(b"the job is cancelled")
        assert process.wait() == -signal.SIGINT
    assert [job["state"] for job in api.get("/v1/jobs").json()["jobs"]] == ["cancelled"]
    assert_array_equal(api.load("W"), 1)
    with ctl.on_terminal("get", "W", "--format", "npy") as (process, read):
        read(b"npy is not text")


def test_a_terminal_shows_how_far_a_stalled_transfer_got(tmp_path):
    """The test is the server, so that each transfer lasts until its bar has been seen."""
    with open(tmp_path / "big.bin", "wb") as file:
        file.truncate(64 << 20)
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/x-npy\r\nContent-Length: 4096\r\n\r\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        ctl = Ctl(server.getsockname()[1], tmp_path)
        upload = ("put", "W", "big.bin", "--dtype=uint8", "--retries=0")
        download = ("get", "W", "-o", "w.npy")
        with ctl.on_terminal(*upload) as (_, read), server.accept()[0] as peer:
            peer.recv(4096)
            assert re.search(rb"\d% \[=* +\] sent [\d.]+ \w+ of", read(b" of 64.0 MiB"))
        with ctl.on_terminal(*download) as (process, read), server.accept()[0] as peer:
            peer.recv(4096)
            peer.sendall(head + bytes(1024))
            read(b" 25% [=====               ] received 1.0 KiB of 4.0 KiB")
            peer.sendall(bytes(3072))
            read(b"\r\033[K")
            assert process.wait() == 0
    assert (tmp_path / "w.npy").read_bytes() == bytes(4096)


def test_a_download_that_breaks_leaves_the_old_file(api, far, proxy, tmp_path):
    api.store("W", W)
    (tmp_path / "w.npy").write_text("old")
    proxy.faults = [CUT_REPLY]
    far.fails(9, "get", "W", "-o", "w.npy")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"w.npy": "old"}
    assert_array_equal(np.load(io.BytesIO(far.run("get", "W", "-f", "npy")[1])), W)


def test_refusals_are_retried_after_the_pause_that_they_ask_for(api, far, proxy):
    api.store("n", np.array(0.0))
    proxy.faults = [(503, {"Retry-After": 1}, BUSY), (429, {}, b"")]
    far("patch", "n", "5")
    assert api.load("n") == 5 and proxy.requests[1].time - proxy.requests[0].time >= 1
    proxy.faults, proxy.requests = [(503, {}, BUSY)] * 3, []
    far.fails(7, "ls", "--retries", "1")
    assert len(proxy.requests) == 2


def test_a_lost_reply_repeats_only_what_is_safe(api, far, proxy):
    proxy.faults = [LOSE_REPLY]
    far("put", "n", "0")
    proxy.faults, proxy.requests = [LOSE_REPLY, CUT_REPLY], []
    far("op", "add", "n", "1", "--store", "n")
    keys = [it.headers["Idempotency-Key"] for it in proxy.requests if it.method == "POST"]
    assert api.load("n") == 1 and len(keys) == 3 and len(set(keys)) == 1 and keys[0]
    for words, fault in (
        ("patch n 2", (502, {}, b"")),
        ("put m 1 --new", LOSE_REPLY),
        ("rm n", LOSE_REPLY),
    ):
        proxy.faults, proxy.requests = [fault], []
        far.fails(9, *words.split())
        assert len(proxy.requests) == 1
    # On a kept connection, which libcurl would like to try again by itself.
    proxy.faults, proxy.requests = [None, LOSE_REPLY], []
    far.fails(9, "rm", "--force", "absent", "m")
    assert len(proxy.requests) == 2


def test_a_keyed_write_is_not_repeated_to_a_restarted_daemon(far, proxy, start):
    proxy.faults = [lambda: setattr(proxy, "daemon_port", start("--workers=1").port)]
    far.fails(9, "op", "add", "1", "1", "--store", "n")
    assert len(proxy.requests) == 1
