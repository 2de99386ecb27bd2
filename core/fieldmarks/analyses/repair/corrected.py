"""The corrected data set, for those who retrain the model themselves. Their own photos stay as they are."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from fieldmarks.analyses.audit.bench import Bench, audit_state
from fieldmarks.analyses.audit.review import full_review
from fieldmarks.analyses.repair.checkpoints import require_free
from fieldmarks.analyses.repair.examples import counter_examples, cue_among
from fieldmarks.analyses.repair.parts import parts_of
from fieldmarks.analyses.repair.repairing import plan_for, right_labels
from fieldmarks.arrays import Array
from fieldmarks.audit.cues import Backdrop, Mark
from fieldmarks.audit.findings import Finding
from fieldmarks.audit.regions import box_mask
from fieldmarks.images.staging import staged
from fieldmarks.study.catalogue import UNSPLIT
from fieldmarks.study.study import Study
from fieldmarks.tables import write_csv
from fieldmarks.tasks.analysis import analysis


@dataclass(frozen=True)
class Zipped:
    content: Array


def write_corrected(study: Study, ids: list[str], folder: Path) -> None:
    """`labels.csv` lists the photos and the counter-examples; `masks.csv`, the masks."""
    require_free(folder)
    plan, bench, catalogue = plan_for(study, ids), Bench(study), study.catalogue
    dropped = _dropped_copies(study)
    files = [file for file in bench.survey.files if file not in dropped]
    parts = parts_of(catalogue, files)
    judged, seen = (
        set(parts.judged),
        [file for file in parts.learned + parts.inner if file not in plan.corrections],
    )

    def rows_of(path: str, file: str) -> list[dict[str, object]]:
        split = catalogue.split_of[file]
        split = ("test" if file in judged else "train") if parts.is_seeded or split == UNSPLIT else split
        return [{"path": path, "label": label, "split": split} for label in right_labels(study, plan, file)]

    rows, masks = [row for file in sorted(files) for row in rows_of(str(study.path(file)), file)], []
    with staged(folder) as stage:
        for finding in study.session.steps("Writing counter-examples and masks", plan.findings):
            cue = cue_among(bench, finding, seen)
            for number, example in enumerate(counter_examples(bench, finding, cue, seen) if cue else ()):
                rows += rows_of(name := f"counter-examples/{finding.id}/{number:05}.png", example.file)
                _save(Image.fromarray(example.pixels), stage / name)
            for number, file in enumerate(_masked_files(bench, finding)):
                _save(_mask(bench, finding, file), stage / (name := f"masks/{finding.id}/{number:05}.png"))
                masks.append({"finding": finding.id, "photo": str(study.path(file)), "mask": name})
        for name, table in (("labels.csv", rows), ("masks.csv", masks)):
            if table:
                (stage / name).write_text(write_csv(table), encoding="utf-8", newline="")


def _review_state(study: Study) -> object:
    review = full_review(study)
    return audit_state(study), [one.id for one in review.findings], review.corrections


@analysis("Write the corrected data set", reads=_review_state, exported=False)
def corrected_zip(study: Study, ids: list[str]) -> Zipped:
    with tempfile.TemporaryDirectory() as temporary:
        write_corrected(study, ids, folder := Path(temporary, "corrected"))
        return Zipped(np.fromfile(shutil.make_archive(str(folder), "zip", temporary, folder.name), np.uint8))


def _dropped_copies(study: Study) -> set[str]:
    """Both of a pair whose labels differ, and the training photo of one across splits."""
    catalogue, dropped = study.catalogue, set()
    for finding in (one for one in full_review(study).findings if one.kind == "duplicates"):
        for file, other in ((file, one.copy_of) for file, one in finding.photos.items() if one.copy_of):
            if catalogue.labels[file] != catalogue.labels[other]:
                dropped.add(file)
            else:
                dropped.add(max(file, other, key=lambda one: catalogue.splits.index(catalogue.split_of[one])))
    return dropped


def _masked_files(bench: Bench, finding: Finding) -> list[str]:
    if isinstance(finding.cue, Backdrop):
        return bench.objects.clear(finding.files, bench.label_of)
    return finding.files if isinstance(finding.cue, Mark) else []


def _mask(bench: Bench, finding: Finding, file: str) -> Image.Image:
    """At the upright photo's size, white on the cue."""
    box, facts = finding.photos[file].box, bench.survey.facts[bench.row[file]]
    inside = box_mask(box, 224) if box else ~bench.object_mask(file)
    left, top, right, bottom = map(round, bench.study.record.preprocessing.view(facts.width, facts.height))
    mask = Image.new("1", (facts.width, facts.height), box is None)
    mask.paste(Image.fromarray(inside).resize((max(1, right - left), max(1, bottom - top))), (left, top))
    return mask


def _save(picture: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, compress_level=1)
