"""Time everything, or some parts, and print Markdown tables."""

import argparse
import os
import shutil
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for its server and browser helpers

from playwright.sync_api import sync_playwright

import engine
import features
import many_classes
import pages
from support.servers import BROWSER_FLAGS

PARTS = ("features", "engine", "pages", "classes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    parser.add_argument(
        "--data", type=Path, required=True, help="the folder of real photos that the tests use"
    )
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    os.environ["FIELDMARKS_DEVICE"], data = "cpu", arguments.data.resolve()
    photos = sorted((data / "bird_crops/images/132.White_crowned_Sparrow").iterdir())[:2]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=BROWSER_FLAGS.split()
        )
        if "features" in parts:  # first, since it reports this process's memory
            features.run(data, browser)
        peer = engine.run(photos) if "engine" in parts else None
        if "pages" in parts:
            pages.run(data / "bird_crops", browser, peer)
        if "classes" in parts:
            many_classes.run(browser)


if __name__ == "__main__":
    main()
