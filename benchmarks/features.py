"""Every feature through the API, the command line and the dashboard: cold and cached, small and large."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Browser

import fieldmarks
from measuring import empty_folders, peak_memory, table, timed
from support.servers import dashboard
from support.visitor import Visitor

MODEL, SIZE, LABEL = "timm/resnet18.tv_in1k", 128, "132.White_crowned_Sparrow"
PHOTOS = (6, 60)
BASIS_PHOTOS = 7  # times as many
FEATURES = ("discover", "score", "check", "report", "basis", "export")
Work = dict[str, Callable[[], object]]


def _study(data: Path) -> fieldmarks.OpenStudy:
    return fieldmarks.open_study(MODEL, data, annotations=data, size=SIZE)


def through_api(data: Path, photos: int, out: str) -> Work:
    study = _study(data)
    found = partial(study.discover, LABEL, limit=photos, recipe="exact")
    return {
        "discover": found,
        "score": lambda: found().score(),
        "check": study.check,
        "report": lambda: found().report(f"{out}/report.html"),
        "basis": lambda: study.learn_bases(limit=BASIS_PHOTOS * photos).labelling(),
        "export": lambda: study.export(f"{out}/study.fieldmarks"),
    }


def through_commands(data: Path, photos: int, out: str) -> Work:
    def command(name: str, *options: str) -> Callable[[], object]:
        study = [f"--model={MODEL}", f"--images={data}", f"--annotations={data}", f"--size={SIZE}"]
        return partial(
            subprocess.run,
            [sys.executable, "-m", "fieldmarks", name, *study, *options],
            check=True,
            capture_output=True,
        )

    which = (f"--class={LABEL}", f"--limit={photos}", "--recipe=exact")
    return {
        "discover": command("discover", *which),
        "score": command("score", *which),
        "check": command("check"),
        "report": command("report", *which, f"--out={out}/report.html"),
        "basis": command("basis", f"--limit={BASIS_PHOTOS * photos}"),
        "export": command("export", f"--out={out}/study.fieldmarks"),
    }


def through_pages(data: Path, photos: int, user: Visitor, port: int) -> Work:
    """Each time includes loading the page afresh."""
    selection = {"study": _study(data).study.id, "class": LABEL, "photos": photos, "recipe": "exact"}

    def page(name: str, sign: str, **more: str) -> None:
        user.page.goto(f"http://localhost:{port}/{name}?{urlencode(selection | more)}")
        user.sees(sign)

    def basis() -> None:
        page("basis", "Concept basis")
        user.page.get_by_text("Expert settings").or_(user.page.get_by_text("Learn another")).wait_for()
        if user.page.get_by_text("Expert settings").count():
            user.clicks("Expert settings")
            user.types("Photos", str(BASIS_PHOTOS * photos))
            user.clicks("Learn the bases")
        user.sees("IoU")

    return {
        "discover": partial(page, "concepts", "of the relevance"),
        "score": partial(page, "scores", "Suggested names"),
        "check": partial(page, "check", "Agreement with zennit-crp"),
        "report": partial(page, "concepts", "Download the report", view="report"),
        "basis": basis,
        "export": lambda: (page("classes", "Export"), user.downloads("Export")),
    }


def run(data: Path, browser: Browser) -> None:
    def row(name: str, photos: int, work: Work, pid: int | None = None) -> list[object]:
        with peak_memory(pid) as peak:
            cells = [f"{timed(work[feature])[0]:.1f} / {timed(work[feature])[0]:.2f}" for feature in FEATURES]
        return [name, photos, *cells, f"{peak[0]:.1f}"]

    def rows() -> Iterator[list[object]]:
        for photos in PHOTOS:
            with empty_folders() as out:
                yield row("API", photos, through_api(data, photos, out))
            with empty_folders() as out:
                yield row("Command line", photos, through_commands(data, photos, out), pid=0)
            with empty_folders(), dashboard() as (port, server):
                user = Visitor(browser)
                yield row("Dashboard", photos, through_pages(data, photos, user, port), server.pid)
                user.page.close()

    table(["Seconds, cold / cached", "Photos", *FEATURES, "Peak GB"], rows())
