"""The README and the tutorial, each on a new daemon, as a newcomer meets them."""

import pytest
from pages import check_python, check_shell, shows


@pytest.fixture
def port(start, monkeypatch, tmp_path):
    port = start().port
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENSORD_URL", f"http://127.0.0.1:{port}")
    monkeypatch.delenv("TENSORD_WORKSPACE")
    return port


def test_the_readme(port):
    assert check_shell("README.md", port) > 0
    check_python("README.md")


def test_the_tutorial(port):
    assert check_shell("docs/tutorial.md", port) > 10
    assert check_python("docs/tutorial.md") > 10


def test_other_output_is_noticed():
    assert shows('# {"a":1.2...,\n#  "b":2}\n', '{"a":1.25,"b":2}\n')
    assert not shows('# {"a":1.2...,"b":2}\n', '{"a":1.35,"b":2}')
    assert not shows("# 1.2\n", "1.25")
