"""Reading a study's photos, and knowing when one has changed."""

import hashlib
import io
import math
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Annotated

import numpy as np
from PIL import Image

from fieldmarks.arrays import Array
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Preprocessing, UnreadableImageError, View, load_photo
from fieldmarks.images.blocks import blockiness
from fieldmarks.images.decoding import deep_range
from fieldmarks.images.depth import ValueRange, common_range, holds
from fieldmarks.storage.files import digest, write_atomically
from fieldmarks.study.catalogue import Catalogue
from fieldmarks.study.study import UPLOADED, Study
from fieldmarks.tasks.ahead import Ahead
from fieldmarks.tasks.analysis import Reads, analysis
from fieldmarks.tasks.store import Store

MEASURED_PHOTOS = 32
LARGE_PHOTO = 2_000_000  # pixels, from which reading what is needed of it from the store is quicker
PICTURE_SIDE = 448
MOST_DECODERS, KEPT_BYTES = 8, 200_000_000
_MAY_BE_DEEP = (".png", ".tif", ".tiff", ".pgm", ".dcm", ".dicom")


@dataclass(frozen=True)
class UnreadableFiles:
    files: list[str]


@dataclass(frozen=True)
class DecodedPhoto:
    """All that the usual work needs of a photo."""

    pixels: Array  # uint8 [height, width, 3]: the model's input, before it is normalised
    view: View  # the part of the photo that they show
    size: tuple[int, int]
    blockiness: float
    jpeg: Array | None  # `shown_jpeg`, of a large photo


class _BeyondRangeError(FieldmarksError):
    """A deep image has values that the study's range doesn't hold."""

    def __init__(self, own: ValueRange) -> None:
        self.own = own


_decoded = Ahead[DecodedPhoto](min(MOST_DECODERS, os.cpu_count() or 1), KEPT_BYTES)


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
    return "" if file.startswith(UPLOADED) else study.remembered(file, lambda: study.photo_stamp(file))


def photos_state(study: Study, files: Iterable[str]) -> str:
    return digest([(file, photo_state(study, file)) for file in files])


def catalogue_state(study: Study) -> str:
    """Of all photos, with their classes and splits."""
    if study.session.computes or study.seen.all_photos is None:  # a page asks often, and changes nothing
        catalogue = study.catalogue
        study.seen.all_photos = digest(catalogue.collection.photos, photos_state(study, catalogue.labels))
    return study.seen.all_photos


# As an analysis's argument, these tie its result to the photos.
PhotoFile = Annotated[str, Reads(lambda study, file: photos_state(study, [file]))]
PhotoFiles = Annotated[list[str], Reads(photos_state)]


def read_photo(study: Study, file: str) -> Image.Image:
    """Upright and in 8-bit RGB, with a deep image scaled as all of the study's are."""
    with _noting_faults(study, file):
        return _loader(study, file)()


def decoded_photo(study: Study, file: str) -> DecodedPhoto:
    decoding = _decoding(study, file)
    with _noting_faults(study, file):
        return _decoded.result(*decoding)


def model_pixels(study: Study, file: str) -> np.ndarray:
    """uint8 `[height, width, 3]`: the model's input, before it is normalised. It must not be changed."""
    return decoded_photo(study, file).pixels


def read_ahead(study: Study, files: Sequence[str]) -> None:
    """Have other threads decode the photos that are needed next, as many as can be kept."""
    if not study.is_exported:
        for file in files[: KEPT_BYTES // _input_bytes(study) // 2]:
            if file not in study.seen.unreadable:
                _decoded.start(*_decoding(study, file))


def pixels_of(study: Study, files: Sequence[str]) -> list[np.ndarray]:
    read_ahead(study, files)
    return [model_pixels(study, file) for file in files]


def readable_pixels(study: Study, files: Sequence[str]) -> dict[str, np.ndarray]:
    """`model_pixels` of those that can be read. `study.seen.unreadable` says why the others can't."""
    read_ahead(study, files)
    found = {}
    for file in files:
        with suppress(UnreadableImageError):
            found[file] = model_pixels(study, file)
    return found


def shown_jpeg(preprocessing: Preprocessing, photo: Image.Image) -> np.ndarray:
    """The model's view of the photo, at a size for showing."""
    smaller = photo.reduce(max(1, min(photo.size) // (2 * PICTURE_SIDE)))
    picture = Image.fromarray(preprocessing.render(smaller, size=PICTURE_SIDE))
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=88)
    return np.frombuffer(jpeg.getvalue(), np.uint8)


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


def _loader(study: Study, file: str) -> Callable[[], Image.Image]:
    """It changes nothing, so that any thread can call it."""
    given, measured = study.record.preprocessing.value_range, study.record.photos_range

    def scale(own: ValueRange) -> ValueRange:
        if not (given or file.startswith(UPLOADED) or (measured and holds(measured, own))):
            raise _BeyondRangeError(own)
        return given or measured or own

    return partial(load_photo, study.path(file), scale=scale, windowed=given is None)


@contextmanager
def _noting_faults(study: Study, file: str) -> Iterator[None]:
    if file in study.seen.unreadable:
        raise UnreadableImageError(study.seen.unreadable[file])
    try:
        yield
    except UnreadableImageError as error:
        note_unreadable(study, file, str(error))
        raise
    except _BeyondRangeError as error:
        own = error.own
        study.start_over(
            lambda record: replace(record, photos_range=common_range([own, record.photos_range or own])),
            f"{file} has values beyond those of the study's other photos, so all are now scaled anew.",
        )


def _decoding(study: Study, file: str) -> tuple[Hashable, Callable[[], DecodedPhoto], int]:
    """What `Ahead` takes."""
    load, seen, store = _loader(study, file), study.record.preprocessing, Store()
    key = digest(
        seen, study.record.value_range, os.fsencode(study.path(file)).hex(), photo_state(study, file)
    )

    def decode() -> DecodedPhoto:
        if found := store.get(DecodedPhoto, key):
            return found
        is_large = (photo := load()).width * photo.height >= LARGE_PHOTO
        jpeg = shown_jpeg(seen, photo) if is_large else None
        found = DecodedPhoto(seen.render(photo), seen.view(*photo.size), photo.size, blockiness(photo), jpeg)
        if is_large:
            with suppress(FieldmarksError):  # a store that can't be written costs only time
                store.put(key, found)
        return found

    return key, decode, _input_bytes(study)


def _input_bytes(study: Study) -> int:
    return 3 * math.prod(study.record.preprocessing.shape) + PICTURE_SIDE**2 // 4


@analysis(maker="nobody", reads=lambda study: study.record.images, exported=False)
def _unreadable_before(study: Study) -> UnreadableFiles:
    return UnreadableFiles([])
