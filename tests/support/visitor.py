"""One person at the dashboard."""

import time

from playwright.sync_api import Browser, Locator, expect

PATIENCE = 120_000
_SETTLED = """() => document.querySelector('[data-test-script-state="notRunning"] .fm-brand')
    && !document.querySelector('[data-testid="stSkeleton"], [data-stale="true"], [class*="st-key-cancel"]')"""
expect.set_options(timeout=PATIENCE)


class Visitor:
    def __init__(self, browser: Browser) -> None:
        self.page = browser.new_context(viewport={"width": 1366, "height": 900}).new_page()
        self.page.set_default_timeout(PATIENCE)
        self.errors: list[str] = []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("dialog", lambda dialog: (self.errors.append(dialog.message), dialog.dismiss()))

    @property
    def tiles(self) -> Locator:
        return self.page.locator("a.tile")

    def sees(self, text: str) -> None:
        expect(self.page.get_by_text(text).first).to_be_visible()

    def settles(self) -> None:
        """Waits for the page and its jobs, and fails if it then shows an error."""
        for _ in range(3):
            time.sleep(0.1)
            self.page.wait_for_function(_SETTLED)
        assert self.page.locator('.fm-bad[role="alert"], [data-testid="stException"]').all_inner_texts() == []

    def clicks(self, text: str) -> None:
        self.page.get_by_text(text, exact=True).first.click()

    def types(self, label: str, text: str) -> None:
        field = self.page.get_by_label(label, exact=True)
        field.fill(text)
        field.blur()

    def clicks_point(self, number: int) -> None:
        box = self.page.locator(".scatterlayer .point").nth(number).bounding_box()
        self.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, delay=100)

    def drags(self, *points: tuple[float, float]) -> None:
        """On the photo to outline, through these shares of its sides."""
        box, mouse = self.page.locator(".canvas svg").bounding_box(), self.page.mouse
        first, *others = ((box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points)
        mouse.move(*first)
        mouse.down()
        for place in others:
            mouse.move(*place, steps=3)
        mouse.up()

    def clicks_twice(self, text: str) -> None:
        """A double click so slow that the page has answered the first click before the second."""
        box, mouse = self.page.get_by_text(text, exact=True).first.bounding_box(), self.page.mouse
        mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        self.settles()
        mouse.down(click_count=2)
        mouse.up(click_count=2)
        self.settles()

    def closes_dialog(self) -> None:
        self.page.get_by_role("dialog").get_by_label("Close").click()

    def uploads(self, name: str, content: bytes) -> None:
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        self.page.locator("input[type=file]").last.set_input_files(file)

    def downloads(self, text: str):
        with self.page.expect_download() as download:
            self.clicks(text)
        return download.value.path()
