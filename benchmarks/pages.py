"""60 photos with exact maps of a ResNet-34, from the first click to cached pages, in a real browser."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import Browser

import fieldmarks
from fieldmarks.concepts.clustering import find_concepts
from fieldmarks.concepts.embedding import Profiles
from fieldmarks.concepts.recipe import RECIPES
from measuring import empty_folders, peak_memory, table, timed
from support.servers import dashboard
from support.visitor import Visitor

MODEL, LABEL, PHOTOS = "timm/resnet34.tv_in1k", "120.Fox_Sparrow", 60
SESSIONS = 10
# A click, and what then shows.
TOUR = [
    ("Photos", "Click a photo"),
    ("Grouping", "The k-distance plot"),
    ("Scores", "Suggested names"),
    ("Concepts", "Each row is a"),
    ("Details", "Does it matter?"),
    ("All concepts", "Each row is a"),
    ("Classes", "Choose a class"),
    ("Model check", "Agreement with zennit-crp"),
    ("Jobs", "of 20 GB"),
    ("Concepts", "Each row is a"),
]
# Timed in the page, from the click until the script has ended and the text is there.
_TIMED_CLICK = """(element, sign) => new Promise((resolve) => {
    const started = performance.now();
    const look = () => document.querySelector('[data-test-script-state="notRunning"]')
        && document.body.innerText.includes(sign)
        ? resolve((performance.now() - started) / 1000) : setTimeout(look, 10);
    element.click();
    look();
})"""


def click(user: Visitor, text: str, sign: str) -> float:
    seconds = user.page.get_by_text(text, exact=True).first.evaluate(_TIMED_CLICK, sign)
    user.settles()
    return seconds


def run(data: Path, browser: Browser, peer_seconds: float | None) -> None:
    table(["What", "Measured"], _rows(data, browser, peer_seconds))


def _rows(data: Path, browser: Browser, peer_seconds: float | None) -> Iterator[tuple[str, str]]:
    helps = [
        timed(partial(subprocess.check_output, [sys.executable, "-m", "fieldmarks", "--help"]))[0]
        for _ in range(3)
    ]
    yield "`fieldmarks --help`", f"{statistics.median(helps):.2f} s"
    with empty_folders():
        user, launched = Visitor(browser), time.perf_counter()
        with dashboard() as (port, server):
            user.page.goto(f"http://localhost:{port}")
            user.sees("Open the demo")
            yield "First page after launch", f"{time.perf_counter() - launched:.1f} s"
            seconds, _ = timed(lambda: (user.clicks("Open the demo"), user.sees("Next:")))
            yield "The demo's first finding", f"{seconds:.0f} s"

            study = fieldmarks.open_study(MODEL, data, annotations=data, fit="squash")
            address = f"http://localhost:{port}/concepts?" + urlencode(
                {"study": study.study.id, "class": LABEL, "photos": PHOTOS, "recipe": "exact"}
            )
            user.page.set_default_timeout(0)
            with peak_memory(server.pid) as peak:
                started = time.perf_counter()
                user.page.goto(address)
                user.page.locator(".tile img").first.wait_for()
                yield "First photo's components, of 60", f"{time.perf_counter() - started:.0f} s"
                user.page.get_by_text("Each row is a").wait_for()
                seconds = time.perf_counter() - started
            ratio = (
                f", {PHOTOS * peer_seconds / seconds:.0f}× zennit-crp with scikit-learn"
                if peer_seconds
                else ""
            )
            yield "60 photos to concepts", f"{seconds:.0f} s{ratio}"
            yield "Peak memory of server and worker", f"{peak[0]:.1f} GB"
            yield from _cached_work(study)

            study.classes()
            study.check()
            first, again = ([click(user, *step) for step in TOUR] for _ in range(2))
            yield (
                "A click on a cached page, median / worst",
                f"{statistics.median(first + again):.2f} / {max(first + again):.2f} s",
            )
            yield (
                f"The same in {SESSIONS} sessions during a job, 95th percentile",
                f"{_crowd(browser, user, address):.2f} s",
            )
            user.page.close()


def _cached_work(study: fieldmarks.OpenStudy) -> Iterator[tuple[str, str]]:
    found = study.discover(LABEL, limit=PHOTOS, recipe="exact")
    yield "Scoring their components", f"{timed(found.score)[0]:.1f} s"
    yield "Scoring their 300 maps", f"{timed(partial(found.compare_methods, cams=False))[0]:.1f} s"
    yield (
        "Re-clustering 60 photos",
        f"{timed(partial(study.discover, LABEL, limit=PHOTOS, recipe='exact', min_size=8))[0]:.2f} s",
    )
    random, run = np.random.default_rng(0), found.result.run
    *profiles, shares, sketches = (
        np.concatenate([run.stacked(name)] * 10) for name in (*Profiles._fields, "shares", "sketches")
    )
    jittered = Profiles(
        *(array * random.normal(1, 0.1, array.shape).astype(array.dtype) for array in profiles)
    )
    yield (
        "Re-clustering 600 (ten noisy copies)",
        f"{timed(partial(find_concepts, jittered, shares, sketches, RECIPES['exact'][1]))[0]:.2f} s",
    )


def _crowd(browser: Browser, starter: Visitor, address: str) -> float:
    """The sessions click in turn, since the browsers share the server's cores."""
    users = [Visitor(browser) for _ in range(SESSIONS - 1)]
    for user in users:
        user.page.goto(address)
        user.sees("Each row is a")
    starter.page.goto(address.replace(LABEL, "185.Bohemian_Waxwing"))
    starter.sees("Ranking the neurons")
    times = [click(user, *step) for step in TOUR[:6] for user in users]
    starter.sees("Cancel")
    for user in users:
        user.page.close()
    return float(np.percentile(times, 95))
