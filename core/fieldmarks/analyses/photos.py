"""What the model gets of a photo, and what it makes of it."""

import hashlib
import io
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from PIL import Image

from fieldmarks.arrays import Array
from fieldmarks.images import View
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import PhotoFile, model_pixels, read_photo
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import Reads, analysis

PICTURE_SIDE = 448


@dataclass(frozen=True)
class InputFacts:
    digest: str  # of the model's input
    view: View


@dataclass(frozen=True)
class ForwardPass:
    logits: Array
    activations: Array  # float16 [channels, h, w] of the middle layer, scaled to their peak


@dataclass(frozen=True)
class Picture:
    jpeg: Array


@analysis(maker="anyone", exported=False)
def input_facts(study: Study, file: PhotoFile) -> InputFacts:
    photo, preprocessing = read_photo(study, file), study.record.preprocessing
    digest = hashlib.sha256(preprocessing.render(photo).tobytes()).hexdigest()[:32]
    return InputFacts(digest, preprocessing.view(*photo.size))


# As an analysis's argument, it ties the result to the photo's pixels, so that moving the file costs nothing.
PhotoPixels = Annotated[str, Reads(lambda study, file: input_facts(study, file).digest)]


@analysis(exported=False)
def forward_pass(study: Study, file: PhotoPixels) -> ForwardPass:
    classifier, image = classifier_of(study), study.model_input(model_pixels(study, file)[None])
    logits, activations = classifier.logits_and_activations(image, classifier.middle)
    # Only directions are used, and this keeps them in float16's range.
    activations = activations / activations.abs().max().clamp(min=1e-30)
    return ForwardPass(logits[0].cpu().numpy(), activations[0].half().cpu().numpy())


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
