import shutil

import pytest

from support.servers import BROWSER_FLAGS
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
