"""Features that the user outlines in the dashboard."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from fieldmarks.annotations import Outline, outlines_to_coco
from fieldmarks.images import upright_size
from fieldmarks.storage.files import write_atomically
from fieldmarks.storage.records import change_record, read_record
from fieldmarks.study.annotations import choose_annotations
from fieldmarks.study.study import Study

OUTLINES_FILE = "outlines.json"


@dataclass(frozen=True)
class Outlines:
    outlines: list[Outline]


def saved_outlines(study: Study) -> list[Outline]:
    path = study.folder / OUTLINES_FILE
    return read_record(Outlines, path).outlines if path.exists() else []


def coco_file(study: Study) -> Path:
    """The outlines as annotations, for scoring and for other tools."""
    return study.folder / "outlines.coco.json"


def add_outline(study: Study, file: str, feature: str, points: list[tuple[float, float]]) -> None:
    """`points` are (x, y) in the model's view, from 0 to 1."""
    size = upright_size(study.path(file))
    x0, y0, x1, y1 = study.record.preprocessing.view(*size)
    inside = [(min(max(x, 0), 1), min(max(y, 0), 1)) for x, y in points]
    outline = Outline(
        file, size, feature.strip(), [(x0 + x * (x1 - x0), y0 + y * (y1 - y0)) for x, y in inside]
    )
    outlines_to_coco([outline])  # refuses one without a name or an area
    _change(study, lambda outlines: [*outlines, outline])


def remove_outline(study: Study, outline: Outline) -> None:
    _change(study, lambda outlines: [other for other in outlines if other != outline])


def points_in_view(study: Study, outline: Outline) -> list[tuple[float, float]]:
    x0, y0, x1, y1 = study.record.preprocessing.view(*outline.size)
    return [((x - x0) / (x1 - x0), (y - y0) / (y1 - y0)) for x, y in outline.points]


def _change(study: Study, change: Callable[[list[Outline]], list[Outline]]) -> None:
    path, coco = study.folder / OUTLINES_FILE, coco_file(study)
    with FileLock(coco.with_name(f".{coco.name}.lock")):
        outlines = change_record(
            Outlines, path, lambda saved: Outlines(change(saved.outlines if saved else []))
        ).outlines
        write_atomically(coco, json.dumps(outlines_to_coco(outlines)).encode())
    study.seen.stamps.pop(f"annotations:{coco}", None)
    if study.record.annotations in (None, str(coco)):
        choose_annotations(study, str(coco) if outlines else None)
