"""The package as pip leaves it, from a wheel and from a git URL."""

import importlib.metadata
import json
import re
import subprocess
import sys
from pathlib import Path

import tensord
from harness import ROOT


def test_the_version_is_the_daemons():
    (version,) = re.findall(r'#define TD_VERSION "(.*)"', (ROOT / "core/tensord.h").read_text())
    assert f'\nversion = "{version}"\n' in (ROOT / "client/python/pyproject.toml").read_text()
    assert tensord.__version__ == importlib.metadata.version("tensord") == version


def test_these_tests_see_the_wheel_with_its_types():
    folder = Path(tensord.__file__).parent
    assert folder.is_relative_to(sys.prefix) and (folder / "py.typed").exists()


def test_from_a_git_url(client, tmp_path):
    client.tensors["x"] = [1, 2]
    script = """
import importlib.metadata, tensord
print(tensord.Client().grad("sum(x * x)", wrt=["x"]).grads["x"].tolist())
print(importlib.metadata.distribution("tensord").read_text("direct_url.json"))
"""
    python = Path(sys.prefix).parent / "git/bin/python"
    printed = subprocess.check_output([python, "-c", script], cwd=tmp_path, text=True)
    gradient, origin = map(json.loads, printed.split("\n", 1))
    assert gradient == [2, 4]
    assert (origin["vcs_info"]["vcs"], origin["subdirectory"]) == ("git", "client/python")
