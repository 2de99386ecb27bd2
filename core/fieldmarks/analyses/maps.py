"""One image's neuron relevances and maps, from the store or the engine."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fieldmarks.analyses.engine import explain
from fieldmarks.analyses.photos import PhotoPixels
from fieldmarks.arrays import Array
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.errors import FieldmarksError
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import model_pixels
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis

if TYPE_CHECKING:
    from torch import Tensor

    from fieldmarks.relevance.explanation import Explanation
    from fieldmarks.relevance.network import Network
    from fieldmarks.relevance.reference import ZennitExplanation

Neuron = tuple[str, int]
LEVELS = 127


@dataclass(frozen=True)
class Relevances:
    by_neuron: Array


@dataclass(frozen=True)
class Maps:
    """Signed maps on a coarser grid than the pixels'. A byte holds a square root, to keep faint values."""

    neurons: list[Neuron]
    roots: Array  # int8 [neurons, h, w]
    peaks: Array
    rows: Array  # `rows @ map @ columns.T` is the map in pixels
    columns: Array

    def select(self, neurons: list[Neuron]) -> "Maps":
        position = {neuron: number for number, neuron in enumerate(self.neurons)}
        chosen = [position[neuron] for neuron in neurons]
        return Maps(neurons, self.roots[chosen], self.peaks[chosen], self.rows, self.columns)

    def joined(self, more: "Maps") -> "Maps":
        roots, peaks = np.concatenate([self.roots, more.roots]), np.concatenate([self.peaks, more.peaks])
        return Maps(self.neurons + more.neurons, roots, peaks, self.rows, self.columns)

    def in_pixels(self, study: Study | None = None) -> "Tensor":
        """`[neurons, height, width]` on the study's device, or as an array without a study."""
        convert: Any = study.tensor if study else np.asarray
        roots, peaks, rows, columns = map(convert, (self.roots, self.peaks, self.rows, self.columns))
        return rows @ (roots * (peaks / LEVELS**2)[:, None, None] * abs(roots)) @ columns.T


@analysis(exported=False)
def neuron_relevances(study: Study, file: PhotoPixels, target: int, rules: str) -> Relevances:
    return Relevances(_finite(_explain(study, file, target, rules).neuron_relevance()).cpu().numpy())


def neuron_maps(study: Study, file: str, target: int, rules: str, neurons: list[Neuron]) -> Maps:
    """These neurons' maps. Only those that the store lacks are computed."""
    maps = known_maps(study, file, target, rules)
    known = set(maps.neurons if maps else ())
    if missing := [neuron for neuron in neurons if neuron not in known]:
        explanation = _explain(study, file, target, rules)
        new = encoded_maps(missing, explanation.coarse_maps(missing), *explanation.footprints)
        maps = maps.joined(new) if maps else new
        known_maps.put(maps, study, file, target, rules)
    assert maps is not None
    return maps.select(neurons)


@analysis(maker="nobody", exported=False)
def known_maps(study: Study, file: PhotoPixels, target: int, rules: str) -> Maps | None:
    return None


def encoded_maps(neurons: list[Neuron], coarse: "Tensor", rows: "Tensor", columns: "Tensor") -> Maps:
    peaks = _finite(coarse.abs().amax((1, 2)))
    roots = (coarse.abs() / peaks.clamp(min=1e-30)[:, None, None]).sqrt_().mul_(LEVELS).round_()
    parts = (roots.copysign_(coarse).char(), peaks, rows, columns)
    return Maps(neurons, *(part.cpu().numpy() for part in parts))


def most_relevant(network: "Network", relevance: np.ndarray, recipe: Recipe) -> list[Neuron]:
    ranked = [network.neurons[number] for number in np.argsort(-relevance, kind="stable")]
    # The first layer's maps are edge and colour filters over the whole object, which locate nothing.
    deeper = [neuron for neuron in ranked if recipe.first_layer or neuron[0] not in network.first_layers]
    return (deeper or ranked)[: recipe.neurons]


def _explain(study: Study, file: str, target: int, rules: str) -> "Explanation | ZennitExplanation":
    return explain(classifier_of(study), study.model_input(model_pixels(study, file)), target, rules)


def _finite(values: "Tensor") -> "Tensor":
    if not values.isfinite().all():
        raise FieldmarksError(
            "The relevance overflowed on this model, so its maps would be wrong. Run the model check."
        )
    return values
