"""Suggested names, the search and expected marks, against annotated parts and planted marks.

python benchmarks/words.py FOLDER_WITH_cars_birds_bird_crops_AND_butterflies
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import ImageDraw

import fieldmarks
from fieldmarks.api.concepts import ClassConcepts
from fieldmarks.scores.matrix import RIVAL
from measuring import empty_folders, table, timed
from planting import SIDE, Box, fine_tuned, plant
from presence import concept_on_the_mark
from quality import MINIVAN, MODELS, PHOTOS

# Fixed before the first run. The thresholds were set on other cars, species, marks and models.
RIGHT_WORDS = {
    "glass": {"windshield", "rear window", "side window"},
    "light": {"headlight", "tail light"},
    "trunk": {"tailgate"},
    "leg": {"legs"},
    "forehead": {"crown"},
    "nape": {"neck"},
}
MARK_WORDS = {"text", "logo", "watermark", "date stamp"}
VERDICTS = ("used", "unclear", "unused")
ON_A_PART = 0.1  # the IoU with it, while no other part is a rival
# Folder, class, output, field marks with the parts that they lie on, and marks that the class lacks.
CLASSES = [
    ("cars/photos", None, MINIVAN, {"wheels": ["wheel"], "windows": ["glass"]}, ["propeller", "roof sign"]),
    (
        "birds",
        "European Goldfinch",
        11,
        {"red face": ["forehead", "throat", "eye", "beak"], "yellow wing patch": ["wing"]},
        ["blue crest", "webbed feet"],
    ),
    (
        "birds",
        "Indigo Bunting",
        14,
        {"conical beak": ["beak"], "blue wing": ["wing"]},
        ["red face", "yellow breast"],
    ),
    (
        "birds",
        "Black footed Albatross",
        146,
        {"long hooked beak": ["beak"], "long dark wing": ["wing"]},
        ["red crest", "spotted breast"],
    ),
    (
        "bird_crops",
        "Mallard",
        97,
        {"green head": ["crown", "eye", "nape", "forehead"], "yellow bill": ["beak"]},
        ["red crest", "long forked tail"],
    ),
]


def written(words: str, colour: str, ground: str | None = None) -> Callable[..., Box]:
    def mark(draw: ImageDraw.ImageDraw, x: int, y: int) -> Box:
        left, top, right, bottom = draw.textbbox((x, y), words, font_size=16)
        box = (left - 5, top - 6, right + 5, bottom + 6)
        if ground:
            draw.rounded_rectangle(box, 9, ground, colour)
        draw.text((x, y), words, colour, font_size=16, stroke_width=0.4, stroke_fill=colour)
        return box

    return mark


MARKS = {
    "signature": written("R. Novak", "white"),
    "site": written("img4u.org", "lime"),
    "number": written("#A-1093", "black", "yellow"),
    "seal": written("GT", "white", "#AD1457"),
    "badge": written("TM", "#0D47A1", "white"),
}


def part_overlaps(found: ClassConcepts) -> list[Counter[str]]:
    """For each concept, its IoU with each part, whichever side of the car that is on."""
    matrix, overlaps = found.matrix(), []
    for row in np.nan_to_num(matrix.iou):
        overlaps.append(parts := Counter())
        for feature, iou in zip(matrix.features, row, strict=True):
            parts |= Counter({feature.split("_")[-1]: iou + 1e-9})
    return overlaps


def parts(data: Path) -> Iterator[list[object]]:
    for name, model in MODELS.items():
        tally, ratios, truths = Counter(), [], []
        for folder, label, target, present, absent in CLASSES:
            annotations = data / ("cars/parts.json" if label is None else folder)
            study = fieldmarks.open_study(model, data / folder, annotations=annotations, fit="squash")
            discover = partial(study.discover, label or study.labels[0], target=target)
            discover(limit=1)  # loads the model
            seconds, found = timed(partial(discover, limit=PHOTOS))
            naming, suggestions = timed(found.suggest_names)
            ratios.append(naming / seconds)
            overlaps = part_overlaps(found)
            for own, suggestion in zip(overlaps, suggestions, strict=True):
                (part, best), (_, second) = own.most_common(2)
                if best >= ON_A_PART and second < RIVAL * best:
                    truths.append(right := RIGHT_WORDS.get(part, {part}))
                    tally.update(among=bool(right & {*suggestion.words}), sure=suggestion.is_sure)
                    tally.update(right=suggestion.name in right)
            said = found.expect([*present, *absent])
            verdicts = {phrase: name for name in VERDICTS for phrase in getattr(said, name)}
            major = [
                own for own, concept in zip(overlaps, found.concepts, strict=True) if not concept.is_minor
            ]
            for phrase, places in present.items():
                if any(own[part] >= ON_A_PART for own in major for part in places):
                    tally["present", verdicts[phrase]] += 1
            tally.update(("absent", verdicts[phrase]) for phrase in absent)
        commonest = Counter(frozenset(right) for right in truths).most_common(3)
        yield [
            name,
            f"{tally['among']} of {len(truths)}",
            f"{sum(count for _, count in commonest)} of {len(truths)}",
            f"{tally['right']} of {tally['sure']}",
            *(" / ".join(str(tally[kind, name]) for name in VERDICTS) for kind in ("present", "absent")),
            f"{np.median(ratios):.1f}×",
        ]


def marks(data: Path) -> Iterator[list[object]]:
    for name, mark in MARKS.items():
        for model in ("resnet18.a1_in1k", "vit_tiny_patch16_224.augreg_in21k_ft_in1k"):
            with tempfile.TemporaryDirectory() as temporary:
                folder = Path(temporary)
                boxes = plant(data / "butterflies/photos", folder, mark, skipped=2, each=PHOTOS)
                study = fieldmarks.open_study(fine_tuned(model, folder), folder, size=SIDE, fit="squash")
                found = study.discover(study.labels[0])
                concept, on_mark = concept_on_the_mark(found, boxes)
                suggestions = found.suggest_names()
                hits = {
                    hit.concept
                    for word in ("text", "logo", "watermark")
                    for hit in study.search(word)
                    if hit.is_clear
                }
                yield [
                    f"{name}, {model.split('.')[0].removesuffix('_patch16_224')}",
                    f"{on_mark:.0%}",
                    ", ".join(suggestions[concept].words),
                    bool(MARK_WORDS & {*suggestions[concept].words[:1]}),
                    sum(one.name in MARK_WORDS for n, one in enumerate(suggestions) if n != concept),
                    f"{concept in hits}, and {len(hits - {concept})} of {len(suggestions) - 1} others",
                ]


if __name__ == "__main__":
    with empty_folders():
        heads = ["Part among three", "Control: the three commonest", "Right when sure", "Marks on a concept"]
        table(["Model", *heads, "Absent marks", "Time, of discovery's"], parts(Path(sys.argv[1])))
        heads = ["Marks on which it peaks", "Suggestions", "Named as a mark", "Others so named", "Search"]
        table(["Planted", *heads], marks(Path(sys.argv[1])))
