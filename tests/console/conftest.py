"""The tests share one browser and one daemon, each in a workspace of its own."""

import itertools

import pytest
from browser import Browser
from harness import Daemon

workspaces = (f"test-{number}" for number in itertools.count())


@pytest.fixture(scope="session")
def daemon():
    with Daemon("--workers", "2") as shared:
        yield shared


@pytest.fixture(scope="session")
def browser(daemon):
    with Browser() as shared:
        shared.emulate()
        yield shared


@pytest.fixture
def api(daemon):
    with daemon.client(next(workspaces)) as client:
        yield client


@pytest.fixture
def page(browser, api):
    """The console in the workspace of `api`. No test may make the browser complain."""
    browser.open(api.port, "graphs")
    browser.find("main > *")
    browser.evaluate(
        "(arguments[0].value = arguments[1], arguments[0].dispatchEvent(new Event('change')))",
        browser.find("#workspace"),
        api.workspace,
    )
    browser.find("main > *")
    browser.go("status")
    browser.sees("dd", api.workspace)
    yield browser
    assert browser.complaints() == []
