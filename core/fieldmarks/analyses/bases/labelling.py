"""Labelling a study's detectors with annotated features, and scoring them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.analyses.bases.streams import Stream
from fieldmarks.analyses.features import coverage
from fieldmarks.arrays import Array
from fieldmarks.basis.settings import DETECTION_IOU
from fieldmarks.images import upright_size
from fieldmarks.study.annotations import AnnotationSource, matched
from fieldmarks.study.bases import BasisId, BasisPlan, find_bases, open_basis
from fieldmarks.study.photos import photos_state
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.session import Progress

if TYPE_CHECKING:
    from torch import Tensor

    from fieldmarks.basis.dissection import ImageLabels

MASK_SIDE = 56


@dataclass(frozen=True)
class BasisScore:
    s1: float
    s2: float
    s3: float
    labels: Array  # [detectors]: a position among the features, or -1
    label_iou: Array  # [detectors], on the validation photos
    iou: Array  # float16 [detectors, features], on the validation photos
    by_category: dict[str, tuple[int, int]]  # detectors, and distinct features


@dataclass(frozen=True)
class Labelling:
    features: list[str]
    training: int
    validation: int
    scores: dict[str, BasisScore]  # by kind

    def label(self, kind: str, detector: int) -> str | None:
        """The detector's feature, if it passes Network Dissection's bar."""
        score = self.scores[kind]
        return self.features[score.labels[detector]] if score.label_iou[detector] >= DETECTION_IOU else None


@dataclass(frozen=True)
class Labelled:
    """A stream with each photo's masks."""

    stream: Stream
    source: str

    def __iter__(self) -> Iterator[tuple["Tensor", list["ImageLabels"]]]:
        import torch

        from fieldmarks.basis.dissection import ImageLabels

        study, shape = self.stream.study, (MASK_SIDE, MASK_SIDE)
        annotations, matching = matched(study, self.source)
        number = {feature: position for position, feature in enumerate(annotations.features)}

        def labels(file: str) -> ImageLabels:
            path = study.path(file)
            masks = matching.matched[file].masks(
                path, study.record.preprocessing.view(*upright_size(path)), shape
            )
            stacked = np.array(list(masks.values()), bool).reshape(-1, *shape)
            return ImageLabels(torch.from_numpy(stacked), [number[feature] for feature in masks])

        return ((batch, [labels(file) for file in files]) for files, batch in self.stream.with_files())


def can_label(study: Study, source: str | None, plan: BasisPlan | None) -> bool:
    """It takes one annotated photo to label the detectors, and another to score them."""
    return source is not None and len(_annotated_files(study, source, plan.limit if plan else None)) >= 2


def _annotated_files(study: Study, source: str, limit: int | None) -> list[str]:
    annotated = set(coverage(study, source).files)
    return [file for file in list(study.catalogue.labels)[:limit] if file in annotated]


def annotated_split(study: Study, source: str, *, limit: int | None) -> tuple[list[str], list[str]]:
    """Training and validation photos: the annotations' own split, as in Broden, or else a seeded one."""
    from fieldmarks.basis.splits import split_images

    images = matched(study, source)[1].matched
    files = _annotated_files(study, source, limit)
    training = [file for file in files if images[file].split == "train"]
    validation = [file for file in files if images[file].split == "val"]
    return (training, validation) if training and validation else split_images(sorted(files))


def feature_categories(study: Study, source: str) -> list[str]:
    return [category or "all" for category in matched(study, source)[0].categories.values()]


def counted_categories(study: Study, source: str) -> list[str]:
    """In Broden a photo without a category wasn't annotated for it.

    Elsewhere, what isn't marked isn't there.
    """
    categories = feature_categories(study, source)
    return categories if matched(study, source)[0].format == "Broden" else ["all"] * len(categories)


def _annotated_photos_state(study: Study, source: str) -> str:
    return photos_state(study, coverage(study, source).files)


@analysis("Label the detectors", reads=_annotated_photos_state)
def label_bases(study: Study, id: str, source: AnnotationSource) -> Labelling:
    from fieldmarks.basis.dissection import OverlapCounter
    from fieldmarks.basis.scores import count_by_category, score_basis

    bases = find_bases(study, id)
    assert bases is not None
    plan, categories = bases.plan, feature_categories(study, source)
    splits = annotated_split(study, source, limit=plan.limit if plan else None)
    streams = [Stream.extracted(study, bases.layer, files) for files in splits]
    opened = {kind: open_basis(study, BasisId(bases.id, kind)) for kind in bases.kinds}
    counters = [
        {kind: OverlapCounter(basis, counted_categories(study, source)) for kind, basis in opened.items()}
        for _ in streams
    ]
    done = 0
    for stream, by_kind in zip(streams, counters, strict=True):
        for batch, labels in Labelled(stream, source):
            study.session.report(Progress("Matching detectors with features", done, sum(map(len, splits))))
            done += len(labels)
            for counter in by_kind.values():
                counter.add(batch, labels)
    scores = {}
    for kind in bases.kinds:
        found = score_basis(*(by_kind[kind].iou() for by_kind in counters))
        counts = {
            name: (count.detectors, count.concepts)
            for name, count in count_by_category(found, categories).items()
        }
        numbers, own, iou = (
            tensor.cpu().numpy() for tensor in (found.labels, found.label_iou, found.iou.half())
        )
        scores[str(kind)] = BasisScore(found.s1, found.s2, found.s3, numbers, own, iou, counts)
    return Labelling(matched(study, source)[0].features, len(streams[0].files), len(streams[1].files), scores)
