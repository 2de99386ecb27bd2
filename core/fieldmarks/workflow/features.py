"""A study's annotated features, as masks over what the model sees."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from fieldmarks.annotations import Annotations, Matching, match_images, read_annotations
from fieldmarks.arrays import Array
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import upright_size
from fieldmarks.images.files import list_files
from fieldmarks.sharing import require_in_bounds
from fieldmarks.storage.files import digest, stamp
from fieldmarks.workflow.catalogue import Catalogue
from fieldmarks.workflow.study import Study

_ANNOTATION_SUFFIXES = (".json", ".xml", ".txt", ".csv", ".png")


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

    def unpacked(self) -> dict[str, np.ndarray]:
        return dict(zip(self.features, _unpack(self.bits), strict=True))

    def whole_object(self) -> np.ndarray | None:
        return next(iter(_unpack(self.object_bits)), None)


def annotations_key(study: Study, source: str) -> str:
    """Changes when any file behind the annotations does."""

    def current() -> str:
        own = _tree_stamp(Path(source))
        return digest(own, [_tree_stamp(path) for path in _read(source, own).sources if path != Path(source)])

    return study.catalogue.remembered(f"annotations:{source}", current)


def coverage(study: Study, source: str) -> Coverage:
    def compute() -> Coverage:
        annotations, matching = matched(study, source)
        found = (list(matching.matched), matching.ambiguous, matching.missing, annotations.skipped)
        return Coverage(annotations.format, annotations.features, *found)

    key = digest(annotations_key(study, source), study.catalogue.listing_key)
    return study.session.cached(Coverage, key, compute, light=True)


def masks(study: Study, source: str, file: str) -> Masks:
    """The masks of a photo that `coverage` lists, at the model's input size."""
    preprocessing = study.record.preprocessing
    shape = (preprocessing.size, preprocessing.size)

    def compute() -> Masks:
        image, path = matched(study, source)[1].matched[file], study.path(file)
        view = preprocessing.view(*upright_size(path))
        found, whole = image.masks(path, view, shape), image.object_mask(path, view, shape)
        return Masks(
            list(found), _pack(list(found.values()), shape), _pack([] if whole is None else [whole], shape)
        )

    key = digest(annotations_key(study, source), study.photos_key([file]), preprocessing)
    return study.session.cached(Masks, key, compute, light=True)


def choose_annotations(study: Study, source: str | None) -> None:
    """Make these the study's annotations, once they have been read without an error."""
    if source is not None:
        coverage(study, source)
    study.change(lambda record: replace(record, annotations=source))


def require_annotations(study: Study) -> str:
    if study.record.annotations is None:
        raise FieldmarksError(
            "This needs annotations. Give them with --annotations, or with `annotate` in Python."
        )
    return study.record.annotations


def matched(study: Study, source: str) -> tuple[Annotations, Matching]:
    annotations = _read(source, annotations_key(study, source))
    return annotations, _match(annotations, study.catalogue)


@lru_cache(2)
def _match(annotations: Annotations, catalogue: Catalogue) -> Matching:
    # Against every photo, or cats/1.jpg could match dogs/1.jpg.
    return match_images(annotations, list(catalogue.labels))


@lru_cache(4)
def _read(source: str, _version: str) -> Annotations:
    return read_annotations(Path(source))


def _tree_stamp(path: Path) -> str:
    require_in_bounds(path)
    if not path.exists():
        raise FieldmarksError(f"There are no annotations at {path}. Check the path.")
    return (
        digest([(file, stamp(path / file)) for file in list_files(path, _ANNOTATION_SUFFIXES)])
        if path.is_dir()
        else stamp(path)
    )


def _pack(masks: list[np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    return np.packbits(np.array(masks, bool).reshape(-1, *shape), axis=2)


def _unpack(bits: np.ndarray) -> np.ndarray:
    return np.unpackbits(bits, axis=2, count=bits.shape[1]).astype(bool)
