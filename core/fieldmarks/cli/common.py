"""What all commands share: opening the study, and what they hand back."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from fieldmarks import api
from fieldmarks.cli.progress import BARS
from fieldmarks.errors import FieldmarksError

_PREPROCESSING = ("fit", "size", "crop_fraction", "mean", "std", "interpolation", "value_range")
_MODEL = ("weights", "class_names", "output", "multi_label", *_PREPROCESSING)


@dataclass(frozen=True)
class Outcome:
    data: Any  # for --json
    text: str
    status: int = 0


def model_options(arguments: Namespace) -> dict[str, Any]:
    return {"progress": BARS, **{name: getattr(arguments, name) for name in ("device", *_MODEL)}}


def opened_study(arguments: Namespace) -> api.OpenStudy:
    if arguments.demo:
        for name in ("model", "images", *_MODEL):
            if getattr(arguments, name) is not None:
                raise FieldmarksError(
                    "--demo brings its own model and photos, so "
                    f"--{name.replace('_', '-')} doesn't go with it."
                )
        study = api.open_demo(retrained=arguments.demo == "retrained", device=arguments.device, progress=BARS)
    elif arguments.images is None:
        raise FieldmarksError("Give --model and --images, or --demo.")
    else:
        study = api.open_study(arguments.model, arguments.images, **model_options(arguments))
    if arguments.annotations:
        study.annotate(arguments.annotations)
    return study


def table(rows: Iterable[Sequence[object]]) -> str:
    cells = [["".join(c if c.isprintable() else " " for c in str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
