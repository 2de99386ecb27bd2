"""Components from one-pass maps: one backward pass for a batch of photos."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.analyses.components import ImageComponents, Method, store_components
from fieldmarks.analyses.maps import Maps, Neuron, encoded_maps
from fieldmarks.analyses.photos import PhotoPixels, PhotosPixels, photos_at_once, readable_files
from fieldmarks.arrays import Array
from fieldmarks.batches import batched
from fieldmarks.concepts.patches import PatchSpace
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.images import UnreadableImageError
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import pixels_of
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.session import Progress

if TYPE_CHECKING:
    from torch import Tensor

    from fieldmarks.concepts.components import Components
    from fieldmarks.concepts.one_pass import Pass

CPU_BATCH, GPU_BATCH = 10, 30
EXAMPLE_PHOTOS = 30  # they alone choose the neurons, so that more photos later change no component
DIMENSIONS = 64


@dataclass(frozen=True)
class Lessons:
    """What a class's example photos teach."""

    neurons: list[Neuron]  # the most relevant first
    channels: Array  # their positions among the classifier's
    space: PatchSpace
    looks: Array  # [photos, components, dimensions]


@dataclass(frozen=True)
class _Draft:
    """A batch, before its parts are shaped."""

    pixels: np.ndarray
    logits: "Tensor"
    maps: "Tensor"
    patches: "Tensor"
    parts: "Tensor"

    @classmethod
    def of(
        cls, pixels: np.ndarray, passed: "Pass", channels: "Tensor", space: PatchSpace, count: int
    ) -> "_Draft":
        from fieldmarks.concepts.shaping import rough_parts

        maps = passed.maps(channels)
        return cls(pixels, passed.logits, maps, space(passed.activations), rough_parts(maps, count))

    def shaped(self, study: Study, looks: np.ndarray) -> "Components":
        from fieldmarks.concepts.shaping import shaped_components

        return shaped_components(
            self.maps, self.parts, self.patches, study.tensor(looks), study.tensor(self.pixels)
        )


def batch_for(study: Study) -> int:
    return photos_at_once(study, CPU_BATCH, GPU_BATCH)


def method_for(study: Study, files: list[str], target: int, recipe: Recipe) -> Method:
    while examples := readable_files(study, files, EXAMPLE_PHOTOS):
        with suppress(UnreadableImageError):  # one failed just now, and is left out of the next try
            return Method(target, recipe, _lessons(study, examples, target, recipe).neurons, examples)
    return Method(target, recipe, [])


def compute(study: Study, files: list[str], method: Method) -> dict[str, ImageComponents]:
    lessons = _lessons(study, method.examples, method.target, method.recipe)
    started, channels = time.monotonic(), study.tensor(lessons.channels)
    draft = _Draft.of(
        *_passed(study, files, method.target), channels, lessons.space, method.recipe.components
    )
    found = draft.shaped(study, lessons.looks)
    return store_components(
        study, files, method, found, draft.logits, draft.patches, time.monotonic() - started
    )


def swept(study: Study, file: str, method: Method, recipes: list[Recipe]) -> list["Tensor"]:
    """The photo's uint8 components under each recipe, which has at most the method's neurons."""
    lessons, passed = (
        _lessons(study, method.examples, method.target, method.recipe),
        _passed(study, [file], method.target),
    )
    channels = study.tensor(lessons.channels)
    drafts = (_Draft.of(*passed, channels[: one.neurons], lessons.space, one.components) for one in recipes)
    return [draft.shaped(study, lessons.looks).pixels[0] for draft in drafts]


@analysis(exported=False)
def coarse_maps(study: Study, file: PhotoPixels, method: Method) -> Maps:
    """The one-pass maps of the method's neurons."""
    import torch

    from fieldmarks.concepts.grids import resized

    lessons = _lessons(study, method.examples, method.target, method.recipe)
    maps = _passed(study, [file], method.target)[1].maps(study.tensor(lessons.channels))
    sides = zip(study.record.preprocessing.shape, maps.shape[2:], strict=True)
    rows, columns = (resized(torch.eye(cells)[None, None], (pixels, cells))[0, 0] for pixels, cells in sides)
    return encoded_maps(method.neurons, maps, rows, columns)[0]


@analysis(exported=False)
def _lessons(study: Study, files: PhotosPixels, target: int, recipe: Recipe) -> Lessons:
    """It also stores these photos' components, so that none of them is passed twice."""
    import torch

    from fieldmarks.concepts.one_pass import neurons_of
    from fieldmarks.concepts.shaping import looks

    def regrouped(batches: list["Tensor"]) -> list["Tensor"]:
        """So that every device samples the same patches."""
        return batches if size == CPU_BATCH else list(torch.cat(batches).split(CPU_BATCH))

    started, classifier = time.monotonic(), classifier_of(study)
    batches = batched(files, size := batch_for(study))
    passes: list[tuple[np.ndarray, Pass]] = []
    for batch in batches:
        study.session.report(Progress("Choosing the neurons", size * len(passes), len(files), len(files) / 2))
        passes.append(_passed(study, batch, target))
    relevance = torch.cat([passed.relevance() for _, passed in passes]).sum(0)
    channels = relevance.argsort(descending=True, stable=True)[: recipe.neurons]
    widths = [layer.grid.shape[0] for layer in classifier.neuron_layers.values()]
    space = PatchSpace.fit(regrouped([passed.activations for _, passed in passes]), widths, DIMENSIONS)
    drafts = [_Draft.of(*passed, channels, space, recipe.components) for passed in passes]
    seen = torch.cat([looks(draft.parts, draft.patches) for draft in drafts]).cpu().numpy()
    every, seconds = neurons_of(classifier), (time.monotonic() - started) / len(files)
    method = Method(target, recipe, [every[channel] for channel in channels.tolist()], files)
    for batch, draft in zip(batches, drafts, strict=True):
        found = draft.shaped(study, seen)
        store_components(study, batch, method, found, draft.logits, draft.patches, seconds * len(batch))
    return Lessons(method.neurons, channels.cpu().numpy(), space, seen)


def _passed(study: Study, files: list[str], target: int) -> tuple[np.ndarray, "Pass"]:
    from fieldmarks.concepts.one_pass import one_pass

    pixels, multi_label = np.stack(pixels_of(study, files)), study.record.outputs.multi_label
    targets = study.tensor(np.array(target))
    return pixels, one_pass(classifier_of(study), study.model_input(pixels), targets, multi_label=multi_label)
