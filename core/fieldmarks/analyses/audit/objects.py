"""Where the object lies in a class's photos: by annotations, or else by the object finder."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.analyses.features import coverage, masks
from fieldmarks.analyses.helpers import helper_folder, helper_state
from fieldmarks.arrays import Array
from fieldmarks.audit.regions import heat_at
from fieldmarks.models.helpers import OBJECT_FINDER, NoHelperError
from fieldmarks.study.photos import PhotoFile, PhotoFiles, model_pixels, pixels_of
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis

if TYPE_CHECKING:
    from fieldmarks.audit.objects import ObjectFinder

SAMPLE = 30
# Set on the tuning half of benchmarks/audit.py: birds and butterflies had up to 0.37 and 0.42, fruit in a
# heap 0.64 of the photo, and X-rays a cosine of 0.76 between the two sides.
MOST_ALIKE, LARGEST_OBJECT = 0.6, 0.55
USUAL_SHARES = (0.02, 0.8)  # a photo whose object is outside these was not parted well


@dataclass(frozen=True)
class Parted:
    looks: Array  # [photos, width], of unit length
    scores: Array  # [photos, h, w], above 0 on the object
    sides: Array  # [sides, width]: the object's usual patch, and those of the rest

    @property
    def alike(self) -> float:
        return float((self.sides[1:] @ self.sides[0]).max())


@dataclass(frozen=True)
class ObjectScores:
    values: Array


class Objects:
    def __init__(self, study: Study, classes: dict[str, list[str]]) -> None:
        self.study, self.classes = study, classes
        self.parted = lru_cache(128)(lambda label: _parted(study, classes[label][:SAMPLE]))
        self._source = study.record.annotations or ""
        self._covered = set(coverage(study, self._source).files if self._source else ())
        self._annotated = lru_cache(64)(self._annotated_objects)
        self.why_no_finder: str | None = None
        try:
            _finder(study)
        except NoHelperError as error:
            self.why_no_finder = str(error)

    def is_known(self, label: str) -> bool:
        return bool(self._annotated(label)) or not self.why_no_finder

    def fills_the_photo(self, label: str) -> bool:
        """Or can't be told from its surroundings. It must be `is_known`."""
        if self._annotated(label):
            return not self.files(label)
        parted = self.parted(label)
        return parted.alike > MOST_ALIKE or (parted.scores > 0).mean() > LARGEST_OBJECT

    def files(self, label: str) -> list[str]:
        """Those of the class's sample that have both an object and surroundings."""
        sample = list(self._annotated(label)) or self.classes[label][:SAMPLE]
        return self.clear(sample, dict.fromkeys(sample, label))

    def clear(self, files: list[str], label_of: dict[str, str]) -> list[str]:
        """Those that have both an object and surroundings."""
        low, high = USUAL_SHARES
        usable = {
            label: self._is_usable(label) for label in {label_of[file] for file in files if file in label_of}
        }
        files = [file for file in files if usable.get(label_of.get(file, ""))]
        return [file for file in files if low < self.mask(file, label_of[file]).mean() < high]

    def mask(self, file: str, label: str) -> np.ndarray:
        """Empty for a photo that the class's annotations leave out."""
        shape = self.study.record.preprocessing.shape
        if self._annotated(label):
            whole = masks(self.study, self._source, file).whole_object() if file in self._covered else None
            return np.zeros(shape, bool) if whole is None else whole
        if file in (sample := self.classes[label][:SAMPLE]):
            return heat_at(self.parted(label).scores[sample.index(file)], shape) > 0
        return heat_at(_scores(self.study, file, sample).values, shape) > 0

    def _is_usable(self, label: str) -> bool:
        return bool(self._annotated(label)) or not (self.why_no_finder or self.fills_the_photo(label))

    def _annotated_objects(self, label: str) -> dict[str, np.ndarray]:
        """Empty unless they cover half of a sample."""
        files = [file for file in self.classes[label] if file in self._covered][:SAMPLE]
        found = {file: masks(self.study, self._source, file).whole_object() for file in files}
        wholes = {file: mask for file, mask in found.items() if mask is not None}
        return wholes if 2 * len(wholes) >= min(SAMPLE, len(self.classes[label])) else {}


def looks_of(study: Study, files: list[str], like: Parted) -> np.ndarray:
    """`Parted.looks` of more photos of the class."""
    from fieldmarks.audit.objects import object_looks

    found = []
    for start in range(0, len(files), SAMPLE):
        pixels = np.stack(pixels_of(study, files[start : start + SAMPLE]))
        found.append(object_looks(_finder(study).look(pixels)[0], study.tensor(like.sides)).cpu().numpy())
    return np.concatenate(found)


@analysis(reads=lambda study: helper_state(study, OBJECT_FINDER), exported=False)
def _parted(study: Study, files: PhotoFiles) -> Parted:
    from fieldmarks.audit.objects import object_looks, object_scores, two_sides

    patches, attention = _finder(study).look(np.stack(pixels_of(study, files)))
    sides = two_sides(patches, attention)
    found = object_looks(patches, sides), object_scores(patches, sides), sides
    return Parted(*(part.cpu().numpy() for part in found))


@analysis(reads=lambda study: helper_state(study, OBJECT_FINDER), exported=False)
def _scores(study: Study, file: PhotoFile, sample: PhotoFiles) -> ObjectScores:
    from fieldmarks.audit.objects import object_scores

    patches = _finder(study).look(model_pixels(study, file)[None])[0]
    return ObjectScores(object_scores(patches, study.tensor(_parted(study, sample).sides))[0].cpu().numpy())


def _finder(study: Study) -> "ObjectFinder":
    folder = helper_folder(study, OBJECT_FINDER)

    from fieldmarks.audit.objects import load_finder
    from fieldmarks.devices import choose_device

    return load_finder(folder, OBJECT_FINDER.identity, choose_device(study.session.device))
