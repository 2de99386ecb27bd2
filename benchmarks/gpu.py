"""Concepts, the audit and the engine on a GPU. It draws its photos and trains its model.

python benchmarks/gpu.py [concepts] [audit] [engine]

The audit uses the object finder if that is at hand or can be fetched, and says whether it did.
"""

import statistics
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

import engine
import fieldmarks
import flock
from fieldmarks.devices import choose_device
from fieldmarks.models.helpers import OBJECT_FINDER
from measuring import empty_folders, table, timed

PARTS = ("concepts", "audit", "engine")
ARCHITECTURE, CLASSES, PHOTOS, REPEATS = "resnet34", 100, 60, 3


def opened(root: Path) -> fieldmarks.OpenStudy:
    weights = root / "model.safetensors"
    return fieldmarks.open_study(f"timm/{ARCHITECTURE}", root / "photos", weights=weights, fit="squash")


def concept_rows(root: Path) -> Iterator[list[object]]:
    """The first class of a process also loads the GPU's kernels. Each has an empty store."""
    for recipe, target in (("default", 2), ("exact", 15)):
        times = []
        for number in range(1 + REPEATS):
            with empty_folders():
                times.append(timed(partial(opened(root).discover, f"{number + 1:03}", recipe=recipe))[0])
        yield [recipe, f"{times[0]:.1f} s", f"{statistics.median(times[1:]):.1f} s", f"{target} s"]


def audit_row(root: Path) -> list[object]:
    with empty_folders():
        seconds, audit = timed(opened(root).audit)
    marked = [one.kind == "mark" and one.labels == [flock.STAMPED] for one in audit.problems]
    finder = "with" if OBJECT_FINDER.local_folder() else "without"
    return [f"{finder} the object finder", f"{seconds:.0f} s", "180 s", any(marked), marked.count(False)]


def main(parts: list[str]) -> None:
    if (device := choose_device()).type == "cpu":
        sys.exit("There is no GPU here.")
    with tempfile.TemporaryDirectory() as folder:
        flock.write_flock((root := Path(folder)) / "photos", CLASSES, PHOTOS)
        accuracy = flock.train(ARCHITECTURE, root / "photos", root / "model.safetensors", device)
        torch.accelerator.empty_cache()
        print(f"{ARCHITECTURE} gets {accuracy:.0%} of its training photos right.")
        if "concepts" in parts:
            table([f"{PHOTOS} photos to concepts", "First class", "Later ones", "Target"], concept_rows(root))
        if "audit" in parts:
            header = [f"Audit of {CLASSES} classes", "Time", "Target", "Watermark found", "Other problems"]
            table(header, [audit_row(root)])
        if "engine" in parts:
            engine.run(sorted(root.glob("photos/001/*"))[:2], device=str(device), pretrained=False)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"There is no part {unknown.pop()}. Name any of {', '.join(PARTS)}.")
    main(sys.argv[1:] or list(PARTS))
