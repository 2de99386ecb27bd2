"""Photos' neuron relevances and maps, from the store or the engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fieldmarks.analyses.engine import explain_each
from fieldmarks.analyses.photos import PhotoPixels, readable_files
from fieldmarks.arrays import Array
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.errors import FieldmarksError
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import pixels_of, readable_pixels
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

    @staticmethod
    def stacked(batch: Sequence["Maps"]) -> "Maps":
        """Of the same neurons on several photos, which become a first axis."""
        roots, peaks = np.stack([one.roots for one in batch]), np.stack([one.peaks for one in batch])
        return replace(batch[0], roots=roots, peaks=peaks)

    def in_pixels(self, study: Study | None = None) -> "Tensor":
        """`[neurons, height, width]` on the study's device, or as an array without a study."""
        convert: Any = study.tensor if study else np.asarray
        roots, peaks, rows, columns = map(convert, (self.roots, self.peaks, self.rows, self.columns))
        return rows @ (roots * (peaks / LEVELS**2)[..., None, None] * abs(roots)) @ columns.T


def neuron_relevances(study: Study, files: list[str], target: int, rules: str) -> dict[str, np.ndarray]:
    """Of the readable photos. If one is missing, all are computed: another batch rounds differently."""
    import torch

    from fieldmarks.devices import in_pieces

    stored = {file: known_relevances(study, file, target, rules) for file in readable_files(study, files)}
    if len(found := {file: one.by_neuron for file, one in stored.items() if one}) == len(stored):
        return found
    if not (photos := readable_pixels(study, list(stored))):
        return {}
    pixels = list(photos.values())

    def ranked(piece: slice) -> list["Tensor"]:
        return [
            torch.stack([one.neuron_relevance() for one in _explain(study, pixels[piece], target, rules)])
        ]

    found = dict(zip(photos, _finite(in_pieces(ranked, len(pixels), len(pixels))[0]), strict=True))
    for file, by_neuron in found.items():
        known_relevances.put(Relevances(by_neuron), study, file, target, rules)
    return found


def neuron_maps(study: Study, file: str, target: int, rules: str, neurons: list[Neuron]) -> Maps:
    return maps_of_each(study, [file], target, rules, neurons)[0]


def maps_of_each(
    study: Study, files: list[str], target: int, rules: str, neurons: list[Neuron]
) -> list[Maps]:
    """These neurons' maps on each photo. Only those that the store lacks for one of them are computed."""
    stored = [known_maps(study, file, target, rules) for file in files]
    known = [set(maps.neurons if maps else ()) for maps in stored]
    if missing := [neuron for neuron in neurons if not all(neuron in own for own in known)]:
        for number, new in enumerate(_new_maps(study, files, target, rules, missing)):
            if lacking := [neuron for neuron in missing if neuron not in known[number]]:
                old, new = stored[number], new.select(lacking)
                stored[number] = old.joined(new) if old else new
                known_maps.put(stored[number], study, files[number], target, rules)
    return [maps.select(neurons) for maps in stored if maps]


def _new_maps(study: Study, files: list[str], target: int, rules: str, neurons: list[Neuron]) -> list[Maps]:
    import torch

    from fieldmarks.devices import in_pieces

    study.session.require_computing()
    pixels = pixels_of(study, files)

    def mapped(piece: slice) -> list["Tensor"]:
        explained = _explain(study, pixels[piece], target, rules)
        rows, columns = explained[0].footprints
        return [torch.stack([one.coarse_maps(neurons) for one in explained]), rows[None], columns[None]]

    coarse, rows, columns = in_pieces(mapped, len(files), len(files))
    return encoded_maps(neurons, coarse, rows[0], columns[0])


@analysis(maker="nobody", exported=False)
def known_relevances(study: Study, file: PhotoPixels, target: int, rules: str) -> Relevances | None:
    return None


@analysis(maker="nobody", exported=False)
def known_maps(study: Study, file: PhotoPixels, target: int, rules: str) -> Maps | None:
    return None


def encoded_maps(neurons: list[Neuron], coarse: "Tensor", rows: "Tensor", columns: "Tensor") -> list[Maps]:
    """Of each photo in `[photos, neurons, h, w]`."""
    peaks = coarse.abs().amax((2, 3))
    roots = (coarse.abs() / peaks.clamp(min=1e-30)[..., None, None]).sqrt_().mul_(LEVELS).round_()
    own = zip(roots.copysign_(coarse).char().cpu().numpy(), _finite(peaks), strict=True)
    sides = rows.cpu().numpy(), columns.cpu().numpy()
    return [Maps(neurons, *parts, *sides) for parts in own]


def most_relevant(network: "Network", relevance: np.ndarray, recipe: Recipe) -> list[Neuron]:
    ranked = [network.neurons[number] for number in np.argsort(-relevance, kind="stable")]
    # The first layer's maps are edge and colour filters over the whole object, which locate nothing.
    deeper = [neuron for neuron in ranked if recipe.first_layer or neuron[0] not in network.first_layers]
    return (deeper or ranked)[: recipe.neurons]


def _explain(
    study: Study, pixels: list[np.ndarray], target: int, rules: str
) -> "Sequence[Explanation | ZennitExplanation]":
    return explain_each(classifier_of(study), study.model_input(np.stack(pixels)), target, rules)


def _finite(values: "Tensor") -> np.ndarray:
    if not np.isfinite(on_host := values.cpu().numpy()).all():
        raise FieldmarksError(
            "The relevance overflowed on this model, so its maps would be wrong. Run the model check."
        )
    return on_host
