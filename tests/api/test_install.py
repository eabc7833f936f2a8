"""What `make install` gives works outside the checkout."""

import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from harness import BINARY, PATIENCE, ROOT, environment
from relay import Relay


def run(*command, **how):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **how)
    assert done.returncode == 0, done.stderr
    return done


def make(target, stage):
    """Under `make test-sanitize` it inherits that build's variables, through MAKEFLAGS."""
    build = os.path.relpath(BINARY.parent, ROOT)
    run("make", "-j1", target, f"BUILD={build}", "PREFIX=/opt/td", f"DESTDIR={stage}", cwd=ROOT)


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stage")
    make("install", folder)
    yield folder
    make("uninstall", folder)
    assert [path for path in folder.rglob("*") if not path.is_dir()] == []


@pytest.fixture
def env(stage, api):
    return environment(
        PATH=f"{stage}/opt/td/bin:{os.environ['PATH']}",
        PKG_CONFIG_PATH=f"{stage}/opt/td/lib/pkgconfig",
        PKG_CONFIG_SYSROOT_DIR=str(stage),
        TENSORD_PORT=str(api.port),
        TENSORD_WORKSPACE=api.workspace,
    )


def build_and_run(source, libraries, folder, env):
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", libraries, env=env).stdout)
    shutil.copy(ROOT / source, folder / "user.c")
    run("cc", "-std=c11", "-pedantic", "-Wall", "-Werror", "user.c", *flags, cwd=folder)
    return run("./a.out", cwd=folder, env=env).stdout


@pytest.mark.parametrize(
    ("source", "libraries", "wanted"),
    [
        ("client/examples/gradient.c", "tensord", "value: 8.5\ngradient by w: -18 -26\n"),
        ("client/examples/remote_gradient.c", "tensord-client", "gradient by w: -18 -26\n"),
        (
            "tests/api/client_user.c",
            "tensord-client tensord",
            "listed ..\nout 299990\nhvp/x 599998\nnot_found 1\nstored 7\n",
        ),
    ],
)
def test_programs_build_with_pkg_config_alone(env, tmp_path, source, libraries, wanted):
    assert build_and_run(source, libraries, tmp_path, env) == wanted


def test_the_client_sends_the_head_that_it_is_given(env, tmp_path):
    with Relay(daemon_port=None) as proxy:
        proxy.faults = [(200, {}, b"")] * 2
        env |= {"TENSORD_PORT": str(proxy.server_port)}
        printed = build_and_run("tests/api/client_heads.c", "tensord-client", tmp_path, env)
    assert printed.split() == ["bad_request", "sent", "sent"]
    small, large = proxy.requests
    assert (small.path, small.headers["If-Match"]) == ("/x?a%26b=c%26d", "")
    assert (small.headers["Expect"], large.headers["Expect"]) == (None, "100-continue")


def test_tensorctl_carries_no_kernels(stage):
    symbols = run("nm", stage / "opt/td/bin/tensorctl").stdout
    assert "tdc_send" in symbols and not re.search("Sleef|gemm|td_copy|td_runtime_new", symbols)


@pytest.mark.parametrize("program", ["tensord", "tensorctl"])
def test_man_pages_have_every_flag(stage, env, program):
    page = stage / f"opt/td/share/man/man1/{program}.1"
    shown = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", page)
    helps = [["--help"]] + [["help", c] for c in ("put", "train") if program == "tensorctl"]
    text = "".join(run(program, *words, env=env).stdout for words in helps)
    flags = re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", text, re.M)
    assert len(flags) > 15 and shown.stderr == ""
    assert set(flags) <= set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", shown.stdout, re.M))


BASH = """source "$0/bash-completion/completions/tensorctl"
for COMP_LINE; do COMP_POINT=${#COMP_LINE}; _tensorctl tensorctl; echo "${COMPREPLY[@]}"; done"""
ZSH = """fpath=($0/zsh/site-functions); autoload _tensorctl
_describe() { print -r -- ${${(P)2}%%:*} }
for line; do words=(${=line}); CURRENT=$#words; _tensorctl; done"""
FISH = """source $argv[1]/fish/vendor_completions.d/tensorctl.fish
for line in $argv[2..]; complete -C $line | cut -f1 | xargs; end"""


@pytest.mark.parametrize(("shell", "script"), [("bash", BASH), ("zsh", ZSH), ("fish", FISH)])
def test_completion(stage, env, api, tmp_path, shell, script):
    api.store("weights", np.zeros(1))
    lines = ("gra", "jobs c", "train --shu", "put x f --dtype bf", "get we")
    start = [shell, *(["--no-config"] if shell == "fish" else []), "-c", script]
    shown = run(
        *start,
        stage / "opt/td/share",
        *(f"tensorctl {line}" for line in lines),
        env=env | {"HOME": str(tmp_path)},
    )
    assert shown.stdout.splitlines() == ["grad graph", "cancel", "--shuffle", "bfloat16", "weights"]
