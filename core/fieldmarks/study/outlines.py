"""Features that the user outlines in the dashboard."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from fieldmarks.annotations import Outline, outlines_to_coco
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import upright_size
from fieldmarks.storage.files import write_atomically
from fieldmarks.study.annotations import forget_annotations, keep_annotations
from fieldmarks.study.study import Study

OUTLINES_FILE, COCO_FILE = "outlines.json", "outlines.coco.json"
SMALLEST_AREA = 2e-4  # of the view: about three pixels square at 224


@dataclass(frozen=True)
class Outlines:
    outlines: list[Outline] = field(default_factory=list)


def saved_outlines(study: Study) -> list[Outline]:
    return study.read(OUTLINES_FILE, Outlines()).outlines


def coco_file(study: Study) -> Path:
    """The outlines as annotations, for scoring and for other tools."""
    return study.folder / COCO_FILE


def add_outline(study: Study, file: str, feature: str, points: list[tuple[float, float]]) -> None:
    """`points` are (x, y) in the model's view, from 0 to 1."""
    size = upright_size(study.path(file))
    x0, y0, x1, y1 = study.record.preprocessing.view(*size)
    inside = [(min(max(x, 0), 1), min(max(y, 0), 1)) for x, y in points]
    outline = Outline(
        file, size, feature.strip(), [(x0 + x * (x1 - x0), y0 + y * (y1 - y0)) for x, y in inside]
    )
    area = outlines_to_coco([outline])["annotations"][0]["area"] if len(points) >= 3 else 0
    if area < SMALLEST_AREA * (x1 - x0) * (y1 - y0):
        raise FieldmarksError("That line encloses nothing. Drag all the way around the feature.")
    keep_outline(study, outline)


def keep_outline(study: Study, outline: Outline) -> None:
    _change(study, lambda outlines: outlines if outline in outlines else [*outlines, outline])


def remove_outline(study: Study, outline: Outline) -> None:
    _change(study, lambda outlines: [other for other in outlines if other != outline])


def points_in_view(study: Study, outline: Outline) -> list[tuple[float, float]]:
    x0, y0, x1, y1 = study.record.preprocessing.view(*outline.size)
    return [((x - x0) / (x1 - x0), (y - y0) / (y1 - y0)) for x, y in outline.points]


def _change(study: Study, change: Callable[[list[Outline]], list[Outline]]) -> None:
    coco = coco_file(study)
    with study.writing():
        outlines = study.edit(
            OUTLINES_FILE, Outlines(), lambda saved: Outlines(change(saved.outlines))
        ).outlines
        write_atomically(coco, json.dumps(outlines_to_coco(outlines)).encode())
        study.seen.stamps.pop(f"annotations:{coco}", None)
        (keep_annotations if outlines else forget_annotations)(study, str(coco))
