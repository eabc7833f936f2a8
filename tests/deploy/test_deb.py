"""Unpacks the Debian package in a folder, checks what is there, and runs its daemon."""

import gzip
import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import PATIENCE, Client, environment

DEB = Path(os.environ["DEB"])
UNIT = "lib/systemd/system/tensord.service"


def output(*command, **options):
    return subprocess.check_output(command, text=True, timeout=PATIENCE, **options).strip()


def field(name):
    return output("dpkg-deb", "--field", DEB, name)


def settings(unit, name):
    return re.findall(rf"^{name}=(.*)", unit.read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb") / "root"
    output("dpkg-deb", "--raw-extract", DEB, folder)
    return folder


def test_the_name_has_the_daemons_version(root):
    assert output(root / "usr/bin/tensord", "--version") == f"tensord {field('Version')}"
    assert DEB.name == f"tensord_{field('Version')}_{output('dpkg', '--print-architecture')}.deb"


def test_the_files_are_roots_and_match_their_sums(root):
    for line in output("dpkg-deb", "--contents", DEB).splitlines():
        assert re.match(r"(-rw-r--r--|[d-]rwxr-xr-x) root/root ", line)
    output("md5sum", "--check", "DEBIAN/md5sums", cwd=root)


@pytest.mark.parametrize("program", ["tensord", "tensorctl"])
def test_each_linked_library_is_a_dependency(root, program):
    depends = {entry.split()[0] for entry in field("Depends").split(",")}
    needed = re.findall(r"NEEDED +(\S+)", output("objdump", "-p", root / "usr/bin" / program))
    owners = output("dpkg-query", "--search", *(f"*/{library}" for library in needed))
    for library in needed:
        assert depends & set(re.findall(rf"^([^:]+):.*/{re.escape(library)}$", owners, re.M))


@pytest.mark.parametrize("program, word", [("tensord", "memory"), ("tensorctl", "jacobian")])
def test_each_program_has_a_man_page(root, program, word):
    page = gzip.decompress((root / f"usr/share/man/man1/{program}.1.gz").read_bytes()).decode()
    assert page.startswith(f".TH {program.upper()} 1") and word in page


def test_the_settings_are_a_conffile_and_are_the_daemons(root):
    (conffile,) = (root / "DEBIAN/conffiles").read_text().split()
    assert settings(root / UNIT, "EnvironmentFile") == [f"-{conffile}"]
    names = re.findall(r"^#TENSORD_(\w+)=", (root / conffile[1:]).read_text(), re.MULTILINE)
    flags = re.findall(r"--([\w-]+)", output(root / "usr/bin/tensord", "--help"))
    assert names and {name.lower().replace("_", "-") for name in names} <= set(flags)


def test_systemd_accepts_the_unit_and_finds_it_well_confined(root, tmp_path):
    unit = tmp_path / "tensord.service"
    unit.write_text((root / UNIT).read_text().replace("ExecStart=", f"ExecStart={root}"))
    # A setting that it does not know is only a warning.
    assert not output("systemd-analyze", "verify", "--man=no", unit, stderr=subprocess.STDOUT)
    output("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)


def system_calls(names):
    """Expands systemd's groups, such as @aio."""
    calls = {name for name in names if not name.startswith("@")}
    for group in set(names) - calls:
        listing = output("systemd-analyze", "syscall-filter", group)
        calls |= system_calls(re.findall(r"^ +([@\w-]+)$", listing, re.MULTILINE))
    return calls


def test_the_daemon_works_within_what_the_unit_allows(root, tmp_path):
    trace = tmp_path / "trace"
    command = ["strace", "-f", "-o", trace, root / "usr/bin/tensord", "--port=0", "--workers=2"]
    variables = environment(TENSORD_DATA_DIR=str(tmp_path / "data"), TENSORD_LOG_LEVEL="info")
    x = np.random.default_rng(0).normal(size=(600, 600))
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as strace:
        port = int(strace.stdout.readline().split(":")[-1])
        try:
            with Client(port) as api:
                api.store("x", x)
                grads = api.call("grad", "sum(x * x)", wrt=["x"])
                np.testing.assert_allclose(grads["grads/x"], 2 * x)
                api.delete("/v1/tensors/x").ok()
                api.get("/metrics").ok()
        finally:
            daemon = Path(f"/proc/{strace.pid}/task/{strace.pid}/children").read_text()
            os.kill(int(daemon), signal.SIGTERM)
    assert strace.returncode == 0

    text = trace.read_text()
    used = set(re.findall(r"^\d+ +(\w+)\(", text, re.MULTILINE))
    allowed, denied = (
        system_calls(line.lstrip("~").split()) for line in settings(root / UNIT, "SystemCallFilter")
    )
    assert "bind" in used
    # SQLite calls fchown only as root, which the service is not.
    assert used - (allowed - denied) <= {"fchown"}
    (families,) = settings(root / UNIT, "RestrictAddressFamilies")
    assert set(re.findall(r" socket\((\w+)", text)) <= set(families.split())
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", text)
