"""The maps of the neurons behind a photo's component."""

from dataclasses import dataclass

import numpy as np

from fieldmarks.analyses import one_pass
from fieldmarks.analyses.discovery import discover, image_components
from fieldmarks.analyses.map_kinds import exact_support
from fieldmarks.analyses.maps import Maps, Neuron, neuron_maps
from fieldmarks.analyses.selection import Selection
from fieldmarks.study.study import Study
from fieldmarks.tasks.session import QUICK
from fieldmarks.tasks.task import task

SHOWN_NEURONS = 8


@dataclass(frozen=True)
class ClosestNeurons:
    maps: Maps
    likeness: list[float]  # each map's cosine with the component
    are_exact: bool


@task("Map a photo's neurons", QUICK)
def closest_neurons(study: Study, selection: Selection, file: str, component: int) -> ClosestNeurons:
    """Pixel-exact where the model has rules, whichever maps the component came from."""
    method = discover(study, selection).method
    likeness = image_components(study, selection, file).summary.similarities[component]
    closest = np.argsort(-likeness, kind="stable")[:SHOWN_NEURONS].tolist()
    neurons = [method.neurons[position] for position in closest]
    are_exact = method.recipe.maps == "exact" or _have_rules(study, neurons)
    if are_exact:
        maps = neuron_maps(study, file, method.target, method.recipe.rules, neurons)
    else:
        maps = one_pass.coarse_maps(study, file, method).select(neurons)
    return ClosestNeurons(maps, likeness[closest].tolist(), are_exact)


def _have_rules(study: Study, neurons: list[Neuron]) -> bool:
    # The engine has no node of its own for a gated unit.
    return exact_support(study).refusal is None and all(" product" not in layer for layer, _ in neurons)
