"""A study's annotated features, as masks over what the model sees."""

from dataclasses import dataclass

import numpy as np

from fieldmarks.arrays import Array
from fieldmarks.images import upright_size
from fieldmarks.study.annotations import AnnotationSource, matched
from fieldmarks.study.photos import PhotoFile
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis


@dataclass(frozen=True)
class Coverage:
    """What a set of annotations holds for a study's photos."""

    format: str
    features: list[str]
    files: list[str]  # the photos that have annotations
    ambiguous: dict[str, list[str]]
    missing: list[str]
    skipped: list[str]


@dataclass(frozen=True)
class Masks:
    features: list[str]  # those that are visible
    bits: Array  # [features, height, width / 8]
    object_bits: Array  # the same for the whole object; empty if that isn't annotated
    width: int

    def unpacked(self) -> dict[str, np.ndarray]:
        return dict(zip(self.features, self._unpack(self.bits), strict=True))

    def whole_object(self) -> np.ndarray | None:
        return next(iter(self._unpack(self.object_bits)), None)

    def _unpack(self, bits: np.ndarray) -> np.ndarray:
        return np.unpackbits(bits, axis=2, count=self.width).astype(bool)


@analysis(maker="anyone")
def coverage(study: Study, source: AnnotationSource) -> Coverage:
    annotations, matching = matched(study, source)
    found = (list(matching.matched), matching.ambiguous, matching.missing, annotations.skipped)
    return Coverage(annotations.format, annotations.features, *found)


@analysis(maker="anyone", exported=False)
def masks(study: Study, source: AnnotationSource, file: PhotoFile) -> Masks:
    """The masks of a photo that `coverage` lists, at the model's input size."""
    path, preprocessing = study.path(file), study.record.preprocessing
    image, shape = matched(study, source)[1].matched[file], preprocessing.shape
    view = preprocessing.view(*upright_size(path))
    found, whole = image.masks(path, view, shape), image.object_mask(path, view, shape)
    wholes = [] if whole is None else [whole]
    return Masks(list(found), _pack(list(found.values()), shape), _pack(wholes, shape), shape[1])


def _pack(masks: list[np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    return np.packbits(np.array(masks, bool).reshape(-1, *shape), axis=2)
