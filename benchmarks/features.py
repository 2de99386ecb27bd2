"""Every feature by API, command line and dashboard, at the usual size and at ten times that."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Browser

import fieldmarks
from fieldmarks.images.decoding import upright_size
from measuring import empty_folders, peak_memory, table, timed
from support.servers import dashboard
from support.visitor import Visitor
from zoo.building import preprocessing
from zoo.opening import Built, built, write_crops

FEATURES = ("discover", "score", "check", "basis", "audit", "report", "repair", "export")
Work = dict[str, Callable[[], object]]


@dataclass(frozen=True)
class Subject:
    """A model with a planted mark, and photos that are annotated with their middles."""

    model: Built
    photos: Path
    annotations: Path

    @property
    def label(self) -> str:
        return self.model.flaws[0].label

    @property
    def class_size(self) -> int:
        return len(list(self.photos.glob(f"*/{self.label}/*")))

    def study(self) -> fieldmarks.OpenStudy:
        (study := self.model.study(self.photos)).annotate(self.annotations)
        return study


def _annotated(model: Built, photos: Path, annotations: Path) -> Subject:
    images, regions = [], []
    for number, path in enumerate(sorted(photos.rglob("*.jpg"))):
        width, height = upright_size(path)
        images.append({"id": number, "file_name": path.name, "width": width, "height": height})
        box = [width / 3, height / 3] * 2
        regions.append({"id": number, "image_id": number, "category_id": 1, "bbox": box})
    categories = [{"id": 1, "name": "middle"}]
    annotations.write_text(json.dumps({"images": images, "annotations": regions, "categories": categories}))
    return Subject(model, photos, annotations)


def through_api(subject: Subject, out: str) -> Work:
    study = subject.study()
    found = partial(study.discover, subject.label)
    return {
        "discover": found,
        "score": lambda: found().score(),
        "check": study.check,
        "basis": lambda: study.learn_bases(limit=subject.class_size).labelling(),
        "audit": study.audit,
        "report": lambda: found().report(f"{out}/report.html"),
        "repair": lambda: study.repair([one for one in study.audit().problems if one.cue]),
        "export": lambda: study.export(f"{out}/study.fieldmarks"),
    }


def through_commands(subject: Subject, out: str) -> Work:
    case, runs = subject.model.case, count()
    (names := Path(out, "classes.txt")).write_text("\n".join(case.photos.classes))
    study = {
        "model": f"timm/{case.model}",
        "weights": subject.model.folder / "model.safetensors",
        "images": subject.photos,
        "annotations": subject.annotations,
        "size": preprocessing(case).size,
        "fit": "squash",
        "class-names": names,
    }

    def command(name: str, **options: object) -> None:
        given = [f"--{option}={value}" for option, value in (study | options).items()]
        subprocess.run([sys.executable, "-m", "fieldmarks", name, *given], check=True, capture_output=True)

    of_class = partial(command, **{"class": subject.label})
    return {
        "discover": partial(of_class, "discover"),
        "score": partial(of_class, "score"),
        "check": partial(command, "check"),
        "basis": partial(command, "basis", limit=subject.class_size),
        "audit": partial(command, "audit"),
        "report": partial(of_class, "report", out=f"{out}/report.html"),
        "repair": lambda: command("repair", out=f"{out}/{next(runs)}.safetensors"),
        "export": partial(command, "export", out=f"{out}/study.fieldmarks"),
    }


def through_pages(subject: Subject, user: Visitor, port: int) -> Work:
    """Each time includes loading the page afresh."""
    selection = {"study": subject.study().study.id, "class": subject.label, "photos": subject.class_size}
    user.page.set_default_timeout(0)

    def page(name: str, sign: str, **more: str) -> None:
        user.page.goto(f"http://localhost:{port}/{name}?{urlencode(selection | more)}")
        user.page.get_by_text(sign).first.wait_for()

    def started(name: str, button: str, done: str, start: Callable[[], object]) -> None:
        user.page.goto(f"http://localhost:{port}/{name}?{urlencode(selection)}")
        user.page.get_by_text(button).or_(finished := user.page.get_by_text(done)).first.wait_for()
        if not finished.count():
            start()
        finished.first.wait_for()

    def learn() -> None:
        user.clicks("Expert settings")
        user.types("Photos", str(subject.class_size))
        user.clicks("Learn the bases")

    return {
        "discover": partial(page, "concepts", "of the relevance"),
        "score": partial(page, "scores", "Suggested names"),
        "check": partial(page, "check", "Agreement with zennit-crp"),
        "basis": partial(started, "basis", "Expert settings", "IoU", learn),
        "audit": partial(page, "audit", "Not tested"),
        "report": partial(page, "concepts", "Download the report", view="report"),
        "repair": partial(
            started, "repair", "Repair the model", "Download the", lambda: user.clicks("Repair the model")
        ),
        "export": lambda: (page("audit", "Export"), user.clicks("Export"), user.downloads("Download")),
    }


def run(data: Path, browser: Browser) -> None:
    def row(name: str, subject: Subject, work: Work, pid: int | None = None) -> list[object]:
        with peak_memory(pid) as peak:
            cells = [f"{timed(work[feature])[0]:.1f} / {timed(work[feature])[0]:.2f}" for feature in FEATURES]
        return [name, subject.class_size, *cells, f"{peak[0]:.1f}"]

    def rows(work: Path) -> Iterator[list[object]]:
        write_crops(model := next(built(data, work, "fresh")), work / "crops")
        for photos in (model.folder / "photos", work / "crops"):
            subject = _annotated(model, photos, work / f"{photos.name}.json")
            with empty_folders() as out:
                yield row("API", subject, through_api(subject, out))
            with empty_folders() as out:
                yield row("Command line", subject, through_commands(subject, out), pid=0)
            with empty_folders(), dashboard() as (port, server):
                user = Visitor(browser)
                yield row("Dashboard", subject, through_pages(subject, user, port), server.pid)
                user.page.close()

    with tempfile.TemporaryDirectory() as work:
        table(["Seconds, cold / cached", "Photos a class", *FEATURES, "Peak GB"], rows(Path(work)))
