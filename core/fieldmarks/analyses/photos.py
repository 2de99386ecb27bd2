"""What the model gets of a photo, and what it makes of it."""

import hashlib
import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import numpy as np
from PIL import Image

from fieldmarks.arrays import Array
from fieldmarks.batches import batch_size
from fieldmarks.images import UnreadableImageError, View
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import PhotoFile, decoded_photo, read_ahead, read_photo, shown_jpeg
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import Reads, analysis

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class InputFacts:
    digest: str  # of the model's input
    view: View


@dataclass(frozen=True)
class Picture:
    jpeg: Array


@analysis(maker="anyone", exported=False)
def input_facts(study: Study, file: PhotoFile) -> InputFacts:
    photo = decoded_photo(study, file)
    return InputFacts(hashlib.sha256(photo.pixels.tobytes()).hexdigest()[:32], photo.view)


def read_new_ahead(study: Study, files: Sequence[str]) -> None:
    """`read_ahead` for those that have never been read. The others may have all their results stored."""
    new = [file for file in files if file not in study.seen.pixel_digests]
    read_ahead(study, [file for file in new if not input_facts.is_stored(study, file)])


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

    read_new_ahead(study, files[:most])
    return list(islice(filter(is_readable, files), most))


def photos_at_once(study: Study, on_cpu: int, on_gpu: int) -> int:
    classifier = classifier_of(study)
    return batch_size(on_cpu if classifier.device.type == "cpu" else on_gpu, classifier.image_shape)


def on_inputs(
    study: Study, run: Callable[["Tensor"], Sequence["Tensor"]], pixels: Sequence[np.ndarray] | np.ndarray
) -> list["Tensor"]:
    """The results of `run` for the model's input of uint8 photos, which is made a batch at a time."""
    from fieldmarks.devices import in_pieces

    def of_piece(piece: slice) -> Sequence["Tensor"]:
        return run(study.model_input(np.asarray(pixels[piece])))

    return in_pieces(of_piece, len(pixels), classifier_of(study).batch)


def logits_of(study: Study, pixels: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """uint8 `[n, height, width, 3]` → `[n, outputs]`."""
    return on_inputs(study, lambda images: [classifier_of(study).logits(images)], pixels)[0].cpu().numpy()


def picture(study: Study, file: str) -> Image.Image:
    """The model's view of a photo, at a size for showing."""
    return Image.open(io.BytesIO(encoded_picture(study, file).jpeg.tobytes()))


@analysis(maker="anyone", exported=False)
def encoded_picture(study: Study, file: PhotoFile) -> Picture:
    if (jpeg := decoded_photo(study, file).jpeg) is None:
        jpeg = shown_jpeg(study.record.preprocessing, read_photo(study, file))
    return Picture(jpeg)
