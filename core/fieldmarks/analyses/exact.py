"""Components from exact CRP maps: a backward pass for each neuron of each photo."""

import math
import time
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.analyses.components import ImageComponents, Method, store_components
from fieldmarks.analyses.engine import network_of, require_memory
from fieldmarks.analyses.maps import Maps, maps_of_each, most_relevant, neuron_maps, neuron_relevances
from fieldmarks.analyses.photos import on_inputs, photos_at_once, read_new_ahead
from fieldmarks.batches import batched
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import note_unreadable, pixels_of
from fieldmarks.study.study import Study
from fieldmarks.tasks.parallel import each_batch

if TYPE_CHECKING:
    from torch import Tensor

CPU_BATCH, GPU_BATCH = 1, 10
COPIES_OF_MAPS = 4  # in pixels, that exist at once while they are factorised
# For the first estimate of the time left: mapping an image takes about this many times as long as ranking.
MAPPING_COST = 14


def batch_for(study: Study) -> int:
    return photos_at_once(study, CPU_BATCH, GPU_BATCH)


def method_for(study: Study, files: list[str], target: int, recipe: Recipe) -> Method:
    """With the neurons that are most relevant over all of the photos."""
    network, batches = network_of(classifier_of(study)), batched(files, batch_for(study))
    count, area = min(recipe.neurons, len(network.neurons)), math.prod(study.record.preprocessing.shape)
    require_memory(classifier_of(study), f"{count} exact maps", COPIES_OF_MAPS * count * area)
    total = np.zeros(len(network.neurons))
    later = MAPPING_COST * len(files)
    rankings = each_batch(
        study,
        "Ranking the neurons",
        _relevances,
        batches,
        target,
        recipe.rules,
        later=later,
        ahead=partial(read_new_ahead, study),
    )
    for file, result in (pair for found in rankings for pair in found.items()):
        if isinstance(result, str):
            note_unreadable(study, file, result)
        else:
            total += result
    return Method(target, recipe, most_relevant(network, total, recipe))


def compute(study: Study, files: list[str], method: Method) -> dict[str, ImageComponents]:

    from fieldmarks.concepts.components import Components, find_components
    from fieldmarks.devices import in_pieces

    started, classifier, pixels = time.monotonic(), classifier_of(study), pixels_of(study, files)
    maps = maps_of_each(study, files, method.target, method.recipe.rules, method.neurons)

    def factorised(piece: slice) -> list["Tensor"]:
        joined = Maps.stacked(maps[piece]).in_pixels(study)
        return list(vars(find_components(joined, factorised_neurons(study, method), method.recipe)).values())

    found = Components(*in_pieces(factorised, len(files), len(files)))
    logits, activations = on_inputs(
        study, partial(classifier.logits_and_activations, layer=classifier.middle), pixels
    )
    activations = activations / activations.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-30)
    return store_components(study, files, method, found, logits, activations, time.monotonic() - started)


def swept(study: Study, file: str, method: Method, recipes: list[Recipe]) -> list["Tensor"]:
    """The photo's uint8 components under each recipe, which has at most the method's neurons."""
    from fieldmarks.concepts.components import find_components

    maps = neuron_maps(study, file, method.target, method.recipe.rules, method.neurons).in_pixels(study)[None]
    factorised = factorised_neurons(study, method)
    return [
        find_components(maps[:, : one.neurons], factorised[: one.neurons], one).pixels[0] for one in recipes
    ]


def factorised_neurons(study: Study, method: Method) -> list[bool]:
    left_out = (
        set() if method.recipe.skip_convolutions else network_of(classifier_of(study)).skip_convolutions
    )
    return [layer not in left_out for layer, _ in method.neurons]


def _relevances(study: Study, files: list[str], target: int, rules: str) -> dict[str, np.ndarray | str]:
    """Or why a photo can't be read, which another process has to hand back."""
    found = neuron_relevances(study, files, target, rules)
    return {file: found[file] if file in found else study.seen.unreadable[file] for file in files}
