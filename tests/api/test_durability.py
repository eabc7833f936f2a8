"""The data directory: restarts, kills, a full disk, damage, and the format itself."""

import concurrent.futures
import contextlib
import http.client
import itertools
import os
import random
import resource
import signal
import sqlite3
import time
import zlib

import numpy as np
import pytest
from harness import (
    Daemon,
    from_safetensors,
    run_to_end,
    to_npy,
    to_safetensors,
    wait_until,
)

SMALL = np.arange(6, dtype=np.float32).reshape(2, 3)
LARGE = np.arange(20_000, dtype=np.float64)  # too large for the catalogue


@pytest.fixture
def root(tmp_path):
    return tmp_path / "it's a" / "store?x=1"


@contextlib.contextmanager
def serving(root, *flags):
    """A client of a daemon that must end cleanly, having logged nothing."""
    with Daemon("--data-dir", root, *flags) as daemon, daemon.client() as api:
        api.daemon = daemon
        yield api


@contextlib.contextmanager
def doomed(root, *flags):
    """A client of a daemon that ends by `kill -9`. Its `log()` is what has been logged."""
    daemon = Daemon("--data-dir", root, *flags)
    with daemon.process, daemon.errors, daemon.client() as api:
        api.daemon = daemon
        api.log = lambda: os.pread(daemon.errors.fileno(), 1 << 20, 0).decode()
        try:
            yield api
        finally:
            daemon.process.kill()
        assert daemon.process.wait() == -signal.SIGKILL, api.log()


def wait_for_log(api, *words):
    wait_until(lambda: any(all(w in line for w in words) for line in api.log().splitlines()))


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def files(root):
    return sorted(path.name for path in (root / "files").iterdir())


def refusal(root, *flags):
    """Why a daemon does not start. It must leave every file as it was."""
    before = contents(root)
    ended = run_to_end("--port", "0", "--data-dir", root, *flags)
    assert ended.returncode == 1 and str(root) in ended.stderr, ended.stderr
    assert before.items() <= contents(root).items()
    return ended.stderr


def sql(root, statement, *values):
    with contextlib.closing(sqlite3.connect(root / "catalogue.sqlite")) as db, db:
        return db.execute(statement, values).fetchall()


def names(api):
    return [entry["name"] for entry in api.get("/v1/tensors").ok().json()["tensors"]]


# ---- Restarts ----


def test_everything_survives_and_versions_never_repeat(root):
    awkward = "../'; DROP TABLE items; --/\u00e9"
    arrays = {awkward: LARGE, "none": np.zeros((0, 3), bool), "one": np.int8(7), "W": SMALL}
    with doomed(root) as api, api.daemon.client("../other") as other:
        for name, array in arrays.items():
            api.store(name, array)
        other.store("W", LARGE + 1)
        api.put("/v1/tensors/later?ttl=1000", [1]).ok()
        api.patch("/v1/tensors/W?slice=0,0", 9).ok()
        api.put("/v1/graphs/f", {"program": "sum(x)", "bind": {"x": "W"}}).ok()
        api.put("/v1/graphs/long", "x  # " + "y" * 100_000).ok()
        api.post("/v1/ops/neg", {"inputs": ["W"], "store": "minus"}).ok()
        paths = ["/v1/tensors", "/v1/graphs", "/v1/graphs/f", "/v1/graphs/long"]
        before = [api.get(path).ok().body for path in paths]
        last = api.store("gone", LARGE)["version"]
        api.delete("/v1/tensors/gone").ok()
    with serving(root) as api, api.daemon.client("../other") as other:
        assert [api.get(path).ok().body for path in paths] == before
        np.testing.assert_array_equal(api.load(awkward), LARGE)
        np.testing.assert_array_equal(other.load("W"), LARGE + 1)
        assert api.post("/v1/graphs/f/run", {}).ok().json()["outputs"]["out"]["data"] == 24
        assert api.store("gone", SMALL)["version"] > last
    assert len(files(root)) == 3
    assert not any(path.stat().st_mode & 0o077 for path in [root, *root.rglob("*")])


SETS = {"one": [5], "large": [30_000], "several": [1, 4000, 20_000, 300_000]}


def write_until_killed(api, prefix, acknowledged, sent):
    with api, contextlib.suppress(OSError, http.client.HTTPException):
        for value in itertools.count(sent[prefix] + 1):
            arrays = {str(size): np.full(size, value, np.int32) for size in SETS[prefix]}
            sent[prefix] = value
            reply = api.post(f"/v1/tensors?prefix={prefix}", to_safetensors(arrays)).ok()
            acknowledged[prefix] = value, reply.json()["tensors"][0]["version"]


def test_kills_lose_no_acknowledged_write_and_tear_no_set(root):
    chance = random.Random(0)
    acknowledged, sent = dict.fromkeys(SETS, (0, 0)), dict.fromkeys(SETS, 0)
    for _ in range(12):
        with concurrent.futures.ThreadPoolExecutor() as pool, doomed(root) as api:
            for prefix, (value, _) in acknowledged.items():
                reply = api.get(f"/v1/tensors?prefix={prefix}&format=safetensors").ok()
                arrays = from_safetensors(reply.body)
                if value or arrays:
                    assert sorted(array.size for array in arrays.values()) == SETS[prefix]
                    (found,) = np.unique(np.concatenate(list(arrays.values())))
                    assert value <= found <= sent[prefix]
            listed = api.get("/v1/tensors").json()["tensors"]
            assert len(files(root)) == sum(entry["bytes"] > 65536 for entry in listed)
            assert api.store("probe", SMALL)["version"] > max(v for _, v in acknowledged.values())
            before = acknowledged["several"]
            writers = [
                pool.submit(write_until_killed, api.another(), prefix, acknowledged, sent)
                for prefix in SETS
            ]
            wait_until(lambda before=before: acknowledged["several"] != before)
            time.sleep(chance.uniform(0, 0.03))
        for writer in writers:
            writer.result()


def test_concurrent_updates_are_all_kept(root):
    def count_up(api):
        with api:
            for _ in range(15):
                api.post("/v1/ops/add", {"inputs": ["n", 1], "store": "n"}).ok()

    with doomed(root) as api, concurrent.futures.ThreadPoolExecutor() as pool:
        api.put("/v1/tensors/n", 0).ok()
        list(pool.map(count_up, [api.another() for _ in range(4)]))
    with serving(root) as api:
        assert api.load("n") == 60


def test_expiry_outlasts_a_restart_and_frees_files(root):
    with doomed(root) as api:
        api.put("/v1/tensors/soon?ttl=0.001", to_npy(LARGE)).ok()
        wait_until(lambda: not files(root))
        expires = api.put("/v1/tensors/meanwhile?ttl=0.05", to_npy(LARGE)).ok().json()["expires"]
    wait_until(lambda: time.time() > expires)
    with serving(root) as api:
        api.get("/v1/tensors/meanwhile").fails(404, "not_found")
        wait_until(lambda: not files(root))
    assert sql(root, "SELECT * FROM items") == []


# ---- Refusals to start ----


def test_a_second_daemon_is_refused(root):
    with serving(root) as api:
        assert "another daemon" in refusal(root)
        api.store("W", SMALL)


def test_a_store_that_no_longer_fits_is_refused_and_kept(root):
    with serving(root) as api:
        api.store("W", np.zeros(12 << 20, np.uint8))
    message = refusal(root, "--max-memory", "10M", "--workers", "1")
    assert str(12 << 20) in message and "--max-memory" in message


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("FORMAT", lambda _: b"tensord store 2\n", "format 2, from a newer tensord"),
        ("FORMAT", lambda _: b"", "FORMAT is damaged"),
        ("FORMAT", None, "no file FORMAT"),
        ("catalogue.sqlite", None, "catalogue.sqlite: No such file"),
        ("catalogue.sqlite", lambda _: b"", "catalogue.sqlite is damaged"),
        ("catalogue.sqlite", lambda old: b"x" * len(old), "catalogue.sqlite is damaged"),
        ("catalogue.sqlite", lambda old: old[:4096].ljust(len(old), b"x"), "is damaged"),
    ],
)
def test_a_directory_that_cannot_be_trusted_is_left_alone(root, name, change, words):
    with serving(root) as api:
        api.store("W", LARGE)
    if change:
        (root / name).write_bytes(change((root / name).read_bytes()))
    else:
        (root / name).unlink()
    assert words in refusal(root)


# ---- A full disk ----


def test_a_full_disk_keeps_old_values_deletes_and_recovers(root):
    def limit_files(size):
        pid = api.daemon.process.pid
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    piece = np.ones(60_000, np.uint8)
    with doomed(root) as api:
        api.store("W", LARGE)
        limit_files(512 << 10)
        both = to_safetensors({"V": SMALL, "X": LARGE, "W": np.zeros(100_000)})
        api.post("/v1/tensors", both).fails(507, "storage_failed", "File too large")
        wait_for_log(api, "File too large")
        assert names(api) == ["W"] and len(files(root)) == 1
        for count in range(20):
            if (reply := api.put(f"/v1/tensors/piece{count}", to_npy(piece))).status != 201:
                break
        reply.fails(507, "storage_failed", "catalogue.sqlite")
        assert len(names(api)) == count + 1
        for _ in range(20):  # far more than the log has room for
            api.delete("/v1/tensors/piece0").ok()
            api.store("piece0", piece)
        assert api.delete("/v1/tensors?prefix=piece").ok().json() == {"deleted": count}
        limit_files(resource.RLIM_INFINITY)
        api.store("V", np.zeros(100_000))
    with serving(root) as api:
        assert names(api) == ["V", "W"]
        np.testing.assert_array_equal(api.load("W"), LARGE)


def test_deleting_small_tensors_gives_their_room_back(root):
    with serving(root) as api:
        pieces = {str(number): np.ones(60_000, np.uint8) for number in range(64)}
        api.post("/v1/tensors?prefix=p", to_safetensors(pieces)).ok()
        assert (root / "catalogue.sqlite").stat().st_size > 64 * 60_000
        api.delete("/v1/tensors?prefix=p").ok()
        wait_until(lambda: (root / "catalogue.sqlite").stat().st_size < 40 * 60_000)


# ---- Damage ----


def test_damage_is_reported_by_name_and_kept_while_the_rest_is_served(root):
    large, small = ["flipped", "short", "missing"], ["changed", "emptied", "reshaped"]
    with serving(root) as api:
        for name in [*large, "sound", *small]:
            api.store(name, SMALL if name in small else LARGE)
        api.put("/v1/graphs/broken", "x + 1").ok()
    file = {n: root / f"files/{f}" for n, f in sql(root, "SELECT name, file FROM items")}
    file["flipped"].write_bytes(b"\1" + LARGE.tobytes()[1:])
    file["short"].write_bytes(LARGE.tobytes()[:-1])
    file["missing"].unlink()
    named = "WHERE version IN (SELECT version FROM items WHERE name = ?)"
    sql(root, f"UPDATE contents SET bytes = zeroblob(24) {named}", "changed")
    sql(root, f"UPDATE contents SET bytes = 'x' {named}", "broken")
    sql(root, f"DELETE FROM contents {named}", "emptied")
    sql(root, f"UPDATE items SET shape = '[3,2]' {named}", "reshaped")
    with doomed(root) as api:
        for name in large + small:
            wait_for_log(api, name, "default", "could not be restored")
            for reply in [
                api.get(f"/v1/tensors/{name}"),
                api.patch(f"/v1/tensors/{name}", 0),
                api.put("/v1/tensors/copy", f'"{name}"'),
                api.post("/v1/run", {"program": f"{name} + 1"}),
                api.get(f"/v1/tensors?prefix={name}&format=npz"),
            ]:
                reply.fails(507, "storage_failed", name)
        api.post("/v1/graphs/broken/run", {}).fails(507, "storage_failed", "broken")
        api.post("/v1/run", {"program": "call('broken')"}).fails(507, "storage_failed", "broken")
        listed = api.get("/v1/tensors").json()["tensors"] + api.get("/v1/graphs").json()["graphs"]
        assert [entry["name"] for entry in listed if "damage" not in entry] == ["sound"]
        np.testing.assert_array_equal(api.load("sound"), LARGE)
    file["flipped"].write_bytes(LARGE.tobytes())  # as from a backup
    with doomed(root) as api:
        np.testing.assert_array_equal(api.load("flipped"), LARGE)
        assert file["short"].exists()
        for name in small:
            api.store(name, SMALL)
        for path in ["tensors/short", "tensors/missing", "graphs/broken"]:
            api.delete(f"/v1/{path}").ok()
    with serving(root) as api:
        assert names(api) == sorted([*small, "flipped", "sound"]) and len(files(root)) == 2


def test_a_torn_page_of_contents_costs_only_its_tensor(root):
    with serving(root) as api:
        for value, name in enumerate(["before", "torn", "after"], 1):
            api.store(name, np.full(20_000, value, np.uint8))
    data = bytearray((root / "catalogue.sqlite").read_bytes())
    page = data.index(b"\2" * 4092) // 4096 * 4096
    data[page : page + 4096] = b"\xff" * 4096
    (root / "catalogue.sqlite").write_bytes(data)
    with doomed(root) as api:
        api.get("/v1/tensors/torn").fails(507, "storage_failed", "torn", "cannot be read")
        assert api.load("before").sum() + api.load("after").sum() == 80_000
        api.store("torn", SMALL)
    with serving(root) as api:
        np.testing.assert_array_equal(api.load("torn"), SMALL)


@pytest.mark.parametrize(
    ("damage", "words", "kept"),
    [
        ("DELETE FROM items", "lost 1 of its 1 rows", "1.lost"),
        ("UPDATE items SET file = 2", "does not match its checksum", "1.lost"),
        ("UPDATE items SET name = ''", "damaged name", "1"),
        ("UPDATE tally SET last_version = 0", "versions jump", "1"),
    ],
)
def test_a_damaged_row_costs_no_file(root, damage, words, kept):
    with serving(root) as api:
        api.store("W", LARGE)
        last = api.store("V", SMALL)["version"]
        api.delete("/v1/tensors/V").ok()
    sql(root, damage)
    with doomed(root) as api:
        wait_for_log(api, words)
        assert api.store("V", LARGE + 1)["version"] > last
    assert (root / "files" / kept).read_bytes() == LARGE.tobytes()


# ---- Format 1, as docs/storage.md gives it. Directories like these exist: never change it. ----


def with_crc(*columns):
    return (*columns, zlib.crc32("".join(f"{column}\n" for column in columns).encode()))


FORMAT_1 = [  # workspace, kind, name, format, shape, expires, file, contents
    ("default", "tensor", "W", "float32", "[2,3]", 0, 0, SMALL.astype("<f4").tobytes()),
    ("default", "tensor", "\u00e9", "bfloat16", "[]", 0, 0, b"\xc0\x3f"),
    ("default", "graph", "f", "json", "", 0, 0, b'{"program":"sum(W)"}'),
    ("other", "tensor", "L", "float64", "[20000]", 0, 1, LARGE.astype("<f8").tobytes()),
]


def rows_of(items, versions):
    return [
        with_crc(version, *head, len(data), file, zlib.crc32(data))
        for version, (*head, file, data) in zip(versions, items, strict=True)
    ]


def write_format_1(root, items, last_version):
    (root / "files").mkdir(parents=True)
    (root / "FORMAT").write_text("tensord store 1\n")
    columns = "workspace, kind, name, format, shape, expires, size, file, contents_crc, row_crc"
    sql(root, f"CREATE TABLE items (version INTEGER PRIMARY KEY, {columns})")
    sql(root, "CREATE TABLE contents (version INTEGER PRIMARY KEY, bytes)")
    sql(root, "CREATE TABLE tally (id INTEGER PRIMARY KEY, last_version, items, row_crc)")
    sql(root, "INSERT INTO tally VALUES (?, ?, ?, ?)", *with_crc(1, last_version, len(items)))
    for row, (*_, file, data) in zip(rows_of(items, range(1, len(items) + 1)), items, strict=True):
        sql(root, f"INSERT INTO items VALUES (?{', ?' * 10})", *row)
        if file:
            (root / f"files/{file}").write_bytes(data)
        else:
            sql(root, "INSERT INTO contents VALUES (?, ?)", row[0], data)


def test_format_1_is_read(root):
    extra = [
        ("default", "tensor", "brief", "bool", "[1]", 9_000_000_000_500, 0, b"\1"),
        ("default", "graph", "future", "unheard-of", "", 0, 0, b"?"),
    ]
    write_format_1(root, FORMAT_1 + extra, last_version=41)
    (root / "files/2").write_bytes(b"a write that was cut off")
    (root / "files/notes.txt").write_bytes(b"not the daemon's")
    with doomed(root) as api, api.daemon.client("other") as other:
        np.testing.assert_array_equal(api.load("W"), SMALL, strict=True)
        np.testing.assert_array_equal(other.load("L"), LARGE, strict=True)
        assert api.get("/v1/tensors/%C3%A9").json()["data"] == 1.5
        assert api.get("/v1/tensors/brief").json()["expires"] == 9_000_000_000.5
        assert api.post("/v1/graphs/f/run", {}).ok().json()["outputs"]["out"]["data"] == 15
        api.get("/v1/graphs/future").fails(507, "storage_failed", "unheard-of")
        assert api.store("new", SMALL)["version"] == 42
    assert files(root) == ["1", "notes.txt"]


def test_format_1_is_written(root):
    with serving(root) as api, api.daemon.client("other") as other:
        replies = [
            api.store("W", SMALL),
            api.put("/v1/tensors/%C3%A9?dtype=bfloat16", 1.5).ok().json(),
            api.put("/v1/graphs/f", "sum(W)").ok().json(),
            other.store("L", LARGE),
        ]
    versions = [reply["version"] for reply in replies]
    assert (root / "FORMAT").read_text() == "tensord store 1\n"
    assert sql(root, "SELECT * FROM items") == rows_of(FORMAT_1, versions)
    assert sql(root, "SELECT * FROM tally") == [with_crc(1, versions[-1], 4)]
    stored = [data for (data,) in sql(root, "SELECT bytes FROM contents")]
    assert [*stored, (root / "files/1").read_bytes()] == [item[-1] for item in FORMAT_1]
