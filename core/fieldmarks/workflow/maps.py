"""One image's neuron relevances and maps, from the store or the engine."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fieldmarks.arrays import Array
from fieldmarks.errors import FieldmarksError
from fieldmarks.workflow.photos import Sight
from fieldmarks.workflow.study import Study

if TYPE_CHECKING:
    from torch import Tensor

    from fieldmarks.relevance.explanation import Explanation
    from fieldmarks.relevance.reference import ZennitExplanation

Neuron = tuple[str, int]
LEVELS = 127


@dataclass(frozen=True)
class Relevances:
    by_neuron: Array


@dataclass(frozen=True)
class Maps:
    """Signed maps at the first layer's resolution. A byte holds a square root, to keep faint values."""

    neurons: list[Neuron]
    roots: Array  # int8 [neurons, h, w]
    peaks: Array
    rows: Array  # `rows @ map @ columns.T` is the map in pixels
    columns: Array

    def select(self, neurons: list[Neuron]) -> "Maps":
        position = {neuron: number for number, neuron in enumerate(self.neurons)}
        chosen = [position[neuron] for neuron in neurons]
        return Maps(neurons, self.roots[chosen], self.peaks[chosen], self.rows, self.columns)

    def in_pixels(self, study: Study | None = None) -> "Tensor":
        """`[neurons, height, width]` on the study's device, or as an array without a study."""
        convert: Any = study.tensor if study else np.asarray
        roots, peaks, rows, columns = map(convert, (self.roots, self.peaks, self.rows, self.columns))
        return rows @ (roots * (peaks / LEVELS**2)[:, None, None] * abs(roots)) @ columns.T


def neuron_relevances(study: Study, sight: Sight, target: int, rules: str) -> np.ndarray:
    def compute() -> Relevances:
        return Relevances(_finite(_explain(study, sight, target, rules).neuron_relevance()).cpu().numpy())

    return study.session.cached(Relevances, study.key(sight.key, target, rules), compute).by_neuron


def stored_maps(study: Study, image_key: str, target: int, rules: str, neurons: list[Neuron]) -> Maps | None:
    maps = study.session.store.get(Maps, study.key(image_key, target, rules))
    return maps.select(neurons) if maps and set(neurons) <= set(maps.neurons) else None


def neuron_maps(study: Study, sight: Sight, target: int, rules: str, neurons: list[Neuron]) -> Maps:
    """These neurons' maps. Only those that the store lacks are computed."""
    key = study.key(sight.key, target, rules)
    maps = study.session.store.get(Maps, key)
    known = set(maps.neurons if maps else ())
    if missing := [neuron for neuron in neurons if neuron not in known]:
        explanation = _explain(study, sight, target, rules)
        coarse = explanation.coarse_maps(missing)
        tops = _finite(coarse.abs().amax((1, 2)))
        roots = (
            (coarse.abs() / tops.clamp(min=1e-30)[:, None, None])
            .sqrt_()
            .mul_(LEVELS)
            .round_()
            .copysign_(coarse)
        )
        new, peaks, rows, columns = (
            part.cpu().numpy() for part in (roots.char(), tops, *explanation.footprints)
        )
        if maps:
            missing = maps.neurons + missing
            new, peaks = np.concatenate([maps.roots, new]), np.concatenate([maps.peaks, peaks])
        maps = Maps(missing, new, peaks, rows, columns)
        study.session.store.put(key, maps)
    assert maps is not None
    return maps.select(neurons)


def _explain(study: Study, sight: Sight, target: int, rules: str) -> "Explanation | ZennitExplanation":
    network = study.network

    from fieldmarks.relevance.explanation import RULES, Explanation

    if rules in RULES:
        return Explanation(network, study.model_input(sight.pixels), target, RULES[rules])

    from fieldmarks.relevance.reference import ZennitExplanation

    return ZennitExplanation(network, study.model_input(sight.pixels), target, rules)


def _finite(values: "Tensor") -> "Tensor":
    if not values.isfinite().all():
        raise FieldmarksError(
            "The relevance overflowed on this model, so its maps would be wrong. Run the model check."
        )
    return values
