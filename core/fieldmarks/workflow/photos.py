"""What the model sees of a photo, and what it makes of it."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from fieldmarks.arrays import Array
from fieldmarks.images import Preprocessing, View, load_photo
from fieldmarks.storage.files import digest, write_atomically
from fieldmarks.workflow.study import UPLOADED, Study

PICTURE_SIDE = 448


@dataclass(frozen=True)
class Sight:
    """The model's input, before it is normalised."""

    pixels: np.ndarray
    view: View
    key: str


@dataclass(frozen=True)
class Look:
    probabilities: Array
    features: Array  # float16 [channels, h, w] from the middle of the network


@dataclass(frozen=True)
class Picture:
    jpeg: Array


def see(path: Path, preprocessing: Preprocessing) -> Sight:
    photo = load_photo(path)
    pixels = preprocessing.render(photo)
    return Sight(pixels, preprocessing.view(*photo.size), hashlib.sha256(pixels.tobytes()).hexdigest()[:32])


def look(study: Study, sight: Sight) -> Look:
    def compute() -> Look:
        from fieldmarks.devices import exact_arithmetic

        with exact_arithmetic():
            values = study.network.trace(study.model_input(sight.pixels[None]))
        features = values[study.network.middle][0]
        # Only directions are used, and this keeps them in float16's range.
        features = features / features.abs().max().clamp(min=1e-30)
        return Look(values[-1][0].softmax(0).cpu().numpy(), features.half().cpu().numpy())

    return study.session.cached(Look, study.key(sight.key), compute)


def add_photo(study: Study, content: bytes) -> str:
    """Keep a photo from outside the study, and return the name that it goes by."""
    load_photo(io.BytesIO(content))
    file = UPLOADED + hashlib.sha256(content).hexdigest()[:32]
    write_atomically(study.path(file), content, durable=True)
    return file


def picture(study: Study, file: str) -> Image.Image:
    """The model's view of a photo, at a size for showing."""

    def render() -> Picture:
        pixels = study.record.preprocessing.render(load_photo(study.path(file)), size=PICTURE_SIDE)
        Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=88)
        return Picture(np.frombuffer(jpeg.getvalue(), np.uint8))

    key = digest(study.record.preprocessing, study.photos_key([file]))
    return Image.open(io.BytesIO(study.session.cached(Picture, key, render, light=True).jpeg.tobytes()))
