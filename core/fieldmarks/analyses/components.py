"""A photo's components as they are stored, whichever maps they come from."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.analyses.maps import Neuron
from fieldmarks.analyses.photos import PhotoPixels, input_facts, pixels_state
from fieldmarks.arrays import Array
from fieldmarks.concepts.embedding import Profiles
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.images import View
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis

if TYPE_CHECKING:
    from torch import Tensor

    from fieldmarks.concepts.components import Components

SKETCH_SIDE = 28
LIKELIEST = 5


@dataclass(frozen=True)
class Method:
    """All that a photo's components depend on, beside the photo and the model."""

    target: int
    recipe: Recipe
    neurons: list[Neuron]
    examples: list[str] = field(default_factory=list)  # the photos towards which one-pass parts are drawn

    def state(self, study: Study) -> object:
        return self.target, self.recipe, self.neurons, pixels_state(study, self.examples)


@dataclass(frozen=True)
class ImageSummary:
    view: View
    predictions: list[tuple[int, float]]  # the likeliest outputs, with their probabilities
    found: list[int]  # the outputs that the model finds: the likeliest, or any number if it is multi-label
    probability: float  # of the target
    shares: Array  # [components]
    similarities: Array  # [components, neurons]
    strengths: Array  # [neurons]
    descriptors: Array  # [components, channels]: the activations there
    sketches: Array  # uint8 [components, SKETCH_SIDE, SKETCH_SIDE]
    seconds: float  # that it took


@dataclass(frozen=True)
class ImageComponents:
    summary: ImageSummary
    pixels: Array  # uint8 [components, height, width]


def profiles_of(summaries: Collection[ImageSummary]) -> Profiles:
    return Profiles(
        *(np.stack([getattr(summary, name) for summary in summaries]) for name in Profiles._fields)
    )


@analysis(maker="nobody", exported=False)
def saved_components(study: Study, file: PhotoPixels, method: Method) -> ImageComponents | None:
    return None


def stored_components(study: Study, file: str, method: Method) -> ImageComponents | None:
    stored = saved_components(study, file, method)
    # Equal pixels can come from photos of different sizes.
    return stored and replace(stored, summary=replace(stored.summary, view=input_facts(study, file).view))


def store_components(
    study: Study,
    files: list[str],
    method: Method,
    found: "Components",
    logits: "Tensor",
    activations: "Tensor",
    seconds: float,
) -> dict[str, ImageComponents]:
    """For a batch. The `activations` say what each component looks like."""
    from fieldmarks.concepts.components import describe, sketch

    sketches = sketch(found.pixels, SKETCH_SIDE)
    descriptors = describe(sketches, activations)
    parts = (
        logits,
        found.pixels,
        found.shares,
        found.similarities.half(),
        found.strengths,
        descriptors,
        sketches,
    )
    outputs, results = study.record.outputs, {}
    for file, scores, pixels, *arrays in zip(files, *(part.cpu().numpy() for part in parts), strict=True):
        probabilities = outputs.probabilities(scores)
        likeliest = np.argsort(-scores, kind="stable")[:LIKELIEST].tolist()
        predictions = [(output, float(probabilities[output])) for output in likeliest]
        facts = (
            input_facts(study, file).view,
            predictions,
            outputs.predicted(scores),
            float(probabilities[method.target]),
        )
        summary = ImageSummary(*facts, *arrays, seconds=seconds / len(files))  # type: ignore[misc]
        results[file] = ImageComponents(summary, pixels)
        saved_components.put(results[file], study, file, method)
    return results


def preview_pixels(study: Study, key: str) -> np.ndarray | None:
    """The components that a running job has announced."""
    stored = study.session.store.get(ImageComponents, key)
    return stored.pixels if stored else None
