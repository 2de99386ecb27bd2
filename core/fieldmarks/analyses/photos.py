"""What the model gets of a photo, and what it makes of it."""

import hashlib
import io
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Annotated

import numpy as np
from PIL import Image

from fieldmarks.arrays import Array
from fieldmarks.images import UnreadableImageError, View
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import PhotoFile, model_view, read_photo
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import Reads, analysis

PICTURE_SIDE = 448


@dataclass(frozen=True)
class InputFacts:
    digest: str  # of the model's input
    view: View


@dataclass(frozen=True)
class Picture:
    jpeg: Array


@analysis(maker="anyone", exported=False)
def input_facts(study: Study, file: PhotoFile) -> InputFacts:
    pixels, view = model_view(study, file)
    return InputFacts(hashlib.sha256(pixels.tobytes()).hexdigest()[:32], view)


def pixels_state(study: Study, files: list[str]) -> list[str]:
    digests = study.seen.pixel_digests
    digests.update((file, input_facts(study, file).digest) for file in files if file not in digests)
    return [digests[file] for file in files]


# As an analysis's argument, these tie the result to the photos' pixels, so that moving them costs nothing.
PhotoPixels = Annotated[str, Reads(lambda study, file: pixels_state(study, [file]))]
PhotosPixels = Annotated[list[str], Reads(pixels_state)]


def readable_files(study: Study, files: list[str], most: int | None = None) -> list[str]:
    """The first ones. `study.seen.unreadable` says why any before them are not."""

    def is_readable(file: str) -> bool:
        with suppress(UnreadableImageError):
            pixels_state(study, [file])
        return file not in study.seen.unreadable

    return list(islice(filter(is_readable, files), most))


def logits_of(study: Study, pixels: np.ndarray) -> np.ndarray:
    """uint8 `[n, height, width, 3]` → `[n, outputs]`."""
    return classifier_of(study).logits(study.model_input(pixels)).cpu().numpy()


def picture(study: Study, file: str) -> Image.Image:
    """The model's view of a photo, at a size for showing."""
    return Image.open(io.BytesIO(encoded_picture(study, file).jpeg.tobytes()))


@analysis(maker="anyone", exported=False)
def encoded_picture(study: Study, file: PhotoFile) -> Picture:
    pixels = study.record.preprocessing.render(read_photo(study, file), size=PICTURE_SIDE)
    Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=88)
    return Picture(np.frombuffer(jpeg.getvalue(), np.uint8))
