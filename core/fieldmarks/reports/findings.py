"""Findings as JSON, as lists of photos, and as pictures."""

import io
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from PIL import Image

from fieldmarks.analyses.audit.review import Review
from fieldmarks.analyses.targets import output_name
from fieldmarks.audit.findings import KIND_NAMES, Concerned, Finding, Gap, Shot
from fieldmarks.audit.regions import box_mask
from fieldmarks.drawing import fitted_size, spotlight
from fieldmarks.models.outputs import readable
from fieldmarks.study.catalogue import SPLIT_NAMES
from fieldmarks.study.study import Study

MARK_COLOUR = "#F0E442"
NAMED_CLASSES = 5


@dataclass(frozen=True)
class Prevalence:
    label: str | None
    split: str | None
    count: int
    photos: int


def prevalence(study: Study, finding: Finding) -> list[Prevalence]:
    """In the classes that have it, the commonest first."""
    catalogue = study.catalogue
    files = [file for file in finding.photos if file in catalogue.labels]
    having = Counter(label for file in files for label in catalogue.labels[file])
    if not having:
        return [Prevalence(None, None, len(files), len(catalogue.labels))]
    splits: list[str | None] = [*catalogue.splits[::-1]] or [None]
    return [
        Prevalence(label, split, sum(file in finding.photos for file in own), len(own))
        for label in sorted(having, key=lambda label: -having[label] / len(catalogue.classes[label]))
        for split in splits
        if (own := catalogue.in_split(catalogue.classes[label], split))
    ]


def prevalence_lines(study: Study, finding: Finding) -> list[tuple[str, str]]:
    """A class, and how many of its photos have it. The last may sum up the rest."""
    lines: dict[str, list[str]] = {}
    for one in prevalence(study, finding):
        split = f" {SPLIT_NAMES[one.split]}" if one.split else ""
        lines.setdefault(readable(one.label or "All photos"), []).append(
            f"{one.count:,} of {one.photos:,}{split}"
        )
    found = [(name, ", ".join(parts)) for name, parts in lines.items()]
    rest = len(found) - NAMED_CLASSES
    return [*found[:NAMED_CLASSES], (f"{rest:,} more", "see the list of photos")] if rest > 1 else found


def headline(review: Review) -> str:
    problems, looks = len(review.problems), len(review.findings) - len(review.problems)
    questions = f"{looks} thing{'' if looks == 1 else 's'} to look at"
    if problems:
        return f"{problems} problem{'' if problems == 1 else 's'}" + (f", and {questions}" if looks else "")
    if not review.audit.classes:
        return "Too little could be tested for a verdict"
    return "No problem was found" + (f", only {questions}" if looks else " in what was tested")


def coverage_text(study: Study, review: Review) -> str:
    audit = review.audit
    held = (
        f"{audit.held_out:,} held-out photos"
        if study.catalogue.splits
        else "all photos, as none is known to be held out"
    )
    return (
        f"An audit cannot clear the model. It looked at {audit.photos:,} photos. In {audit.classes:,} "
        f"class{'' if audit.classes == 1 else 'es'} it sought cues in up to 30 photos each, and "
        "tried each on up to 60 "
        f"others. Mistakes were grouped in {held}. It misses a cue that is rare in its class, and "
        "one that these "
        "photos don't show."
    )


def gap_text(gap: Gap) -> str:
    names = [readable(label) for label in gap.labels]
    more = f" and {len(names) - NAMED_CLASSES:,} more" if len(names) > NAMED_CLASSES else ""
    what = [KIND_NAMES[gap.kind] if gap.kind else "", ", ".join(names[:NAMED_CLASSES]) + more]
    return f"{subject}: {gap.why}" if (subject := " in ".join(filter(None, what))) else gap.why


def reason_text(finding: Finding) -> str:
    text = ", and ".join(filter(None, (", ".join(finding.reasons[:-1]), *finding.reasons[-1:])))
    return text and f"{text[0].upper()}{text[1:]}."


def describe_review(study: Study, review: Review) -> dict[str, Any]:
    def described(finding: Finding) -> dict[str, Any]:
        return {
            "id": finding.id,
            "kind": finding.kind,
            "level": finding.level,
            "class": finding.label,
            "classes": finding.labels,
            "text": finding.text,
            "size": finding.size,
            "reasons": finding.reasons,
            "next_step": finding.next_step,
            "confirmed": finding.id in review.confirmed,
            "effect": finding.effect and asdict(finding.effect),
            "prevalence": [asdict(one) for one in prevalence(study, finding)],
            "files": finding.files,
            "files_are_complete": finding.is_complete,
            "likely_labels": {
                file: one.likely_label for file, one in finding.photos.items() if one.likely_label
            },
        }

    audit = review.audit
    return {
        "findings": [*map(described, review.findings)],
        "not_tested": [
            {"kind": gap.kind, "classes": gap.labels, "text": gap_text(gap)} for gap in audit.gaps
        ],
        "dismissed": [*map(described, review.dismissed)],
        "tested": {"photos": audit.photos, "classes": audit.classes, "held_out": audit.held_out},
    }


def photo_rows(study: Study, finding: Finding) -> list[dict[str, object]]:
    catalogue = study.catalogue
    return [
        {
            "finding": finding.id,
            "file": file,
            "class": " | ".join(catalogue.labels.get(file, ())),
            "split": catalogue.split_of.get(file) if catalogue.splits else None,
            **dict(zip(("x", "y", "width", "height"), pixel_box(study, one), strict=False)),
            **{
                name: value
                for name in ("likely_label", "copy_of", "taken_for")
                if (value := getattr(one, name))
            },
        }
        for file, one in finding.photos.items()
    ]


def as_coco(study: Study, finding: Finding) -> dict[str, Any]:
    images, regions = [], []
    for number, (file, one) in enumerate(
        ((file, one) for file, one in finding.photos.items() if one.size), 1
    ):
        images.append(
            {"id": number, "file_name": file, **dict(zip(("width", "height"), one.size or (), strict=True))}
        )
        x, y, width, height = box = pixel_box(study, one)
        outline = [x, y, x + width, y, x + width, y + height, x, y + height]
        place = {"bbox": box, "segmentation": [outline], "area": width * height, "iscrowd": 0}
        regions.append({"id": number, "image_id": number, "category_id": 1, **place})
    return {"images": images, "annotations": regions, "categories": [{"id": 1, "name": finding.kind}]}


def pixel_box(study: Study, photo: Concerned) -> list[int]:
    """x, y, width and height in the upright photo."""
    if photo.size is None or photo.box is None:
        return [0, 0, *photo.size] if photo.size else []
    view = np.reshape(study.record.preprocessing.view(*photo.size), (2, 2))
    start, end = (view[0] + np.reshape(photo.box, (2, 2)) * (view[1] - view[0])).round().astype(int)
    return [*start.tolist(), *(end - start).tolist()]


def shot_picture(shot: Shot) -> Image.Image:
    return Image.open(io.BytesIO(shot.jpeg.tobytes()))


def shot_caption(study: Study, shot: Shot) -> str:
    return "nothing" if shot.output is None else f"{shot.probability:.0%} {output_name(study, shot.output)}"


def example_titles(finding: Finding) -> tuple[str, str]:
    if finding.effect and finding.effect.removes:
        return "Its own photos", "The same, with the mark taken out"
    changes = {
        "mark": "with the mark pasted in",
        "background": "in those surroundings",
        "source": "saved that way",
    }
    return "Photos of other classes", f"The same, {changes.get(finding.kind, 'changed that way')}"


def photo_picture(photo: Image.Image, concerned: Concerned) -> Image.Image:
    if concerned.box is None:
        return photo.resize(fitted_size(photo))
    return spotlight(photo, (box_mask(concerned.box) * 110).astype(np.uint8), MARK_COLOUR)


def photo_caption(study: Study, file: str, concerned: Concerned) -> str:
    if concerned.likely_label or concerned.taken_for:
        return (
            f"{readable(concerned.likely_label)}?"
            if concerned.likely_label
            else f"→ {readable(concerned.taken_for or '')}"
        )
    catalogue = study.catalogue
    split = [SPLIT_NAMES[catalogue.split_of[file]]] if catalogue.splits and file in catalogue.split_of else []
    return " · ".join([*split, *map(readable, catalogue.labels.get(file, ()))])
