"""Components from exact CRP maps: a backward pass for each neuron, one photo at a time."""

import time
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.analyses.components import ImageComponents, Method, store_components
from fieldmarks.analyses.engine import network_of
from fieldmarks.analyses.maps import most_relevant, neuron_maps, neuron_relevances
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.images import UnreadableImageError
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import model_pixels, note_unreadable
from fieldmarks.study.study import Study
from fieldmarks.tasks.parallel import each_batch

if TYPE_CHECKING:
    from torch import Tensor

BATCH = 1
# For the first estimate of the time left: mapping an image takes about this many times as long as ranking.
MAPPING_COST = 14


def method_for(study: Study, files: list[str], target: int, recipe: Recipe) -> Method:
    """With the neurons that are most relevant over all of the photos."""
    network, batches = network_of(classifier_of(study)), [[file] for file in files]
    total = np.zeros(len(network.neurons))
    later = MAPPING_COST * len(files)
    rankings = each_batch(
        study, "Ranking the neurons", _relevances, batches, target, recipe.rules, later=later
    )
    for file, result in zip(files, rankings, strict=True):
        if isinstance(result, str):
            note_unreadable(study, file, result)
        else:
            total += result
    return Method(target, recipe, most_relevant(network, total, recipe))


def compute(study: Study, files: list[str], method: Method) -> dict[str, ImageComponents]:
    from fieldmarks.concepts.components import find_components

    (file,), started, classifier = files, time.monotonic(), classifier_of(study)
    maps = neuron_maps(study, file, method.target, method.recipe.rules, method.neurons).in_pixels(study)
    found = find_components(maps[None], factorised_neurons(study, method), method.recipe)
    image = study.model_input(model_pixels(study, file)[None])
    logits, activations = classifier.logits_and_activations(image, classifier.middle)
    activations = activations / activations.abs().max().clamp(min=1e-30)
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


def _relevances(study: Study, files: list[str], target: int, rules: str) -> np.ndarray | str:
    """Or why the photo can't be read, which another process has to hand back."""
    try:
        return neuron_relevances(study, files[0], target, rules).by_neuron
    except UnreadableImageError as error:
        return str(error)
