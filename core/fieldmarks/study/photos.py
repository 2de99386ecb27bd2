"""Reading a study's photos, and knowing when one has changed."""

import hashlib
import io
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Annotated

import numpy as np
from PIL import Image

from fieldmarks.images import UnreadableImageError, View, load_photo
from fieldmarks.images.decoding import deep_range
from fieldmarks.images.depth import ValueRange, common_range, holds
from fieldmarks.storage.files import digest, stamp, write_atomically
from fieldmarks.study.catalogue import Catalogue
from fieldmarks.study.study import UPLOADED, Study
from fieldmarks.tasks.analysis import Reads, analysis

MEASURED_PHOTOS, RECENT_PHOTOS = 32, 32
_MAY_BE_DEEP = (".png", ".tif", ".tiff")


@dataclass(frozen=True)
class UnreadableFiles:
    files: list[str]


def photo_state(study: Study, file: str) -> str:
    """Changes when the file does, and when it becomes readable or ceases to be."""
    seen = study.seen
    if seen.suspects is None:
        seen.suspects = set(_unreadable_before(study).files)
    if file in seen.suspects:
        seen.suspects.remove(file)
        with suppress(UnreadableImageError):
            read_photo(study, file)
            _unreadable_before.put(
                UnreadableFiles(sorted({*_unreadable_before(study).files} - {file})), study
            )
    return "" if file.startswith(UPLOADED) else study.remembered(file, lambda: stamp(study.path(file)))


def photos_state(study: Study, files: Iterable[str]) -> str:
    return digest([(file, photo_state(study, file)) for file in files])


# As an analysis's argument, these tie its result to the photos.
PhotoFile = Annotated[str, Reads(lambda study, file: photos_state(study, [file]))]
PhotoFiles = Annotated[list[str], Reads(photos_state)]


def read_photo(study: Study, file: str) -> Image.Image:
    """Upright and in 8-bit RGB, with a deep image scaled as all of the study's are."""
    if file in study.seen.unreadable:
        raise UnreadableImageError(study.seen.unreadable[file])
    try:
        return load_photo(study.path(file), scale=lambda own: _range_for(study, file, own))
    except UnreadableImageError as error:
        note_unreadable(study, file, str(error))
        raise


def model_pixels(study: Study, file: str) -> np.ndarray:
    """uint8 `[height, width, 3]`: the model's input, before it is normalised."""
    return model_view(study, file)[0]


def model_view(study: Study, file: str) -> tuple[np.ndarray, View]:
    """`model_pixels`, and the part of the photo that they show."""
    recent, preprocessing = study.seen.recent_views, study.record.preprocessing
    if (found := recent.get(file)) is None:
        photo = read_photo(study, file)
        found = recent[file] = (preprocessing.render(photo), preprocessing.view(*photo.size))
        for oldest in list(recent)[:-RECENT_PHOTOS]:
            recent.pop(oldest, None)
    return found


def readable_pixels(study: Study, files: Sequence[str]) -> dict[str, np.ndarray]:
    """`model_pixels` of those that can be read. `study.seen.unreadable` says why the others can't."""
    found = {}
    for file in files:
        with suppress(UnreadableImageError):
            found[file] = model_pixels(study, file)
    return found


def note_unreadable(study: Study, file: str, why: str) -> None:
    """Results without the photo get keys of their own, which hold only while it fails each new try."""
    if file not in study.seen.unreadable:
        study.seen.unreadable[file] = why
        study.seen.stamps[file] = f"{photo_state(study, file)} unreadable"
        if file not in (before := _unreadable_before(study).files):
            _unreadable_before.put(UnreadableFiles([*before, file]), study)


def add_photo(study: Study, content: bytes) -> str:
    """Keep a photo from outside the study, and return the name that it goes by."""
    load_photo(io.BytesIO(content))
    file = UPLOADED + hashlib.sha256(content).hexdigest()[:32]
    write_atomically(study.path(file), content, durable=True)
    return file


def sampled_range(catalogue: Catalogue) -> ValueRange | None:
    """Of the deep images among the first photos. Any later one that lies beyond it widens it."""
    ranges = []
    for file in islice(
        (file for file in catalogue.labels if file.lower().endswith(_MAY_BE_DEEP)), MEASURED_PHOTOS
    ):
        with suppress(UnreadableImageError):
            ranges.append(deep_range(catalogue.path(file)))
    return common_range(filter(None, ranges)) if any(ranges) else None


def _range_for(study: Study, file: str, own: ValueRange) -> ValueRange:
    given, measured = study.record.preprocessing.value_range, study.record.photos_range
    if not (given or file.startswith(UPLOADED) or (measured and holds(measured, own))):
        study.start_over(
            lambda record: replace(record, photos_range=common_range([own, record.photos_range or own])),
            f"{file} has values beyond those of the study's other photos, so all are now scaled anew.",
        )
    return given or measured or own


@analysis(maker="nobody", reads=lambda study: study.record.images, exported=False)
def _unreadable_before(study: Study) -> UnreadableFiles:
    return UnreadableFiles([])
