"""Stored pages of a study with 1,000 classes of 60 photos and 300 findings, in a real browser.

The photos are links to a few drawings, and each finding is the demo's watermark under another name.
"""

import os
import statistics
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import timm
from playwright.sync_api import Browser
from safetensors.torch import save_file

import fieldmarks
from fieldmarks.analyses.audit.running import Audit, model_audit
from fieldmarks.demo.pictures import draw_picture
from fieldmarks.demo.species import MARKS
from measuring import empty_folders, table, timed
from pages import click
from support.servers import address, dashboard
from support.visitor import Visitor

CLASSES, PHOTOS, FINDINGS, ROUNDS = 1000, 60, 300, 3
# A click, and what then shows.
TOUR = [
    ("Its 60 photos", "All findings"),
    ("Classes", "Choose a class"),
    ("Repair", "are ticked"),
    ("Concepts", "Each row is a"),
    ("Jobs", "of 20 GB"),
    ("Audit", "300 problems"),
]


def _study(root: Path) -> fieldmarks.OpenStudy:
    labels = [f"class {number:04}" for number in range(CLASSES)]
    for seed in range(PHOTOS):
        draw_picture(MARKS, seed=seed).image.save(drawing := root / f"{seed}.jpg")
        for label in labels:
            (folder := root / "photos" / label).mkdir(parents=True, exist_ok=True)
            os.link(drawing, folder / drawing.name)
    save_file(timm.create_model("resnet18").state_dict(), weights := root / "model.safetensors")
    study = fieldmarks.open_study(
        "timm/resnet18", root / "photos", weights=weights, class_names=labels, size=64
    )
    study.classes()
    study.check()
    mark, classes = fieldmarks.open_demo().audit().problems[0], study.study.catalogue.classes
    photo, heat = (next(iter(found.values())) for found in (mark.photos, mark.regions))
    findings = [
        replace(
            mark,
            id=f"mark-{number}",
            labels=[label],
            photos=dict.fromkeys(classes[label], photo),
            regions=dict.fromkeys(classes[label][:30], heat),
        )
        for number, label in enumerate(labels[:FINDINGS])
    ]
    study.discover(labels[0], limit=30)
    model_audit.put(Audit(findings, photos=CLASSES * PHOTOS, classes=CLASSES), study.study)
    return study


def run(browser: Browser) -> None:
    def rows() -> Iterator[list[str]]:
        with empty_folders() as root, dashboard() as (port, _):
            study, user = _study(Path(root)), Visitor(browser)
            opening = timed(
                lambda: (user.page.goto(address(port, "audit", study)), user.sees("300 problems"))
            )
            yield ["Opening the study, which lists its photos", f"{opening[0]:.1f} s", ""]
            user.settles()
            first, *later = ([click(user, *step) for step in TOUR] for _ in range(1 + ROUNDS))
            for (name, _), once, *again in zip(TOUR, first, *later, strict=True):
                yield [name, f"{once:.2f} s", f"{statistics.median(again):.2f} s"]
            user.page.close()

    table([f"A click, with {CLASSES:,} classes", "The first time", "Again"], rows())
