import shutil
from contextlib import ExitStack

import pytest

from support.servers import BROWSER_FLAGS, dashboard
from support.visitor import Visitor


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (
        program := shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    ):
        pytest.skip("there is no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=BROWSER_FLAGS.split())


@pytest.fixture(scope="module")
def serve():
    """Gives the port of one dashboard on this test's folders, which the module's later tests get too."""
    ports = []
    with ExitStack() as servers:

        def serve() -> int:
            if not ports:
                ports.append(servers.enter_context(dashboard())[0])
            return ports[0]

        yield serve


@pytest.fixture
def visit(browser):
    """Opens an address in a new browser session."""
    visitors = []

    def visit(address: str) -> Visitor:
        visitors.append(visitor := Visitor(browser))
        visitor.page.goto(address)
        return visitor

    yield visit
    for visitor in visitors:
        visitor.page.context.close()
    assert [error for visitor in visitors for error in visitor.errors] == []
