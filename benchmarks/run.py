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
import gpu
import pages
from fieldmarks.devices import choose_device
from support.servers import BROWSER_FLAGS

PARTS = ("engine", "pages", "features")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (the default), or gpu")
    parser.add_argument("--data", type=Path, help="photos in CUB's layout, with classes 120, 132 and 185")
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    if unknown := set(parts) - {*PARTS, "gpu"}:
        parser.error(f"there is no part {unknown.pop()}")
    if "gpu" in parts:
        if (device := choose_device()).type == "cpu":
            sys.exit("There is no GPU here.")
        gpu.run(str(device))
        return
    if arguments.data is None:
        parser.error("give the photos with --data")
    os.environ["FIELDMARKS_DEVICE"], data = "cpu", arguments.data.resolve()
    peer = engine.run(sorted((data / "images" / features.LABEL).iterdir())[:2]) if "engine" in parts else None
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=BROWSER_FLAGS.split()
        )
        if "pages" in parts:
            pages.run(data, browser, peer)
        if "features" in parts:
            features.run(data, browser)


if __name__ == "__main__":
    main()
