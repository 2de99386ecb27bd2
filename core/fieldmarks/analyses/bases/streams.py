"""A layer's activations, extracted once into the store and streamed from there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.analyses.photos import on_inputs
from fieldmarks.arrays import Array
from fieldmarks.errors import FieldmarksError
from fieldmarks.models.outputs import nearest_names
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import PhotoFile, model_pixels, readable_pixels
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.session import QUICK, Progress

if TYPE_CHECKING:
    from torch import Tensor

    from fieldmarks.basis.head import Head

BATCH = 16


@dataclass(frozen=True)
class Layers:
    shapes: dict[str, tuple[int, ...]]  # in running order
    default: str

    def find(self, name: str | None) -> str:
        if name is not None and name not in self.shapes:
            raise FieldmarksError(
                f"The model can't be cut at {name!r}. {nearest_names(name, list(self.shapes)[::-1])}"
            )
        return name or self.default


@dataclass(frozen=True)
class Activations:
    values: Array  # float16 [views, D, h, w]


@analysis("List the layers", QUICK)
def basis_layers(study: Study) -> Layers:
    classifier = classifier_of(study)
    cuts = {name: layer for name, layer in classifier.layers.items() if layer.is_cut}
    # An ensemble has no cut, but its members have.
    layers = cuts or {name: layer for name, layer in classifier.layers.items() if classifier.has_head(name)}
    while layers and not classifier.has_head(last := next(reversed(layers))):
        del layers[last]
    if not layers:
        raise FieldmarksError(
            "This model has no layer that all later ones depend on alone, so it can't be cut."
        )
    return Layers({name: layer.grid.shape for name, layer in layers.items()}, next(reversed(layers)))


def head_for(study: Study, layer: str, files: Sequence[str], *, typical: bool = False) -> "Head":
    """The head for these photos. What else it needs, such as a class token, is theirs or their mean."""
    classifier = classifier_of(study)
    if (found := classifier.layers[layer]).is_cut and not found.grid.extra_tokens:
        return classifier.head(layer)
    images = study.model_input(np.stack([model_pixels(study, file) for file in files]))
    tokens = [classifier.extra_tokens(images, layer)] if found.grid.extra_tokens else []
    tokens, sides = (
        [value.mean(0, keepdim=True) if typical else value for value in values]
        for values in (tokens, classifier.side_values(images, layer))
    )
    return classifier.head(layer, next(iter(tokens), None), sides)


@analysis(maker="nobody", exported=False)
def _stored_views(study: Study, file: PhotoFile, layer: str, first: int, stop: int) -> Activations | None:
    return None


@dataclass(frozen=True)
class Stream:
    """Batches `[images, D, h, w]`, as often as it is iterated. What the store has lost is extracted again."""

    study: Study
    layer: str
    files: Sequence[str]
    views: int = 1

    @classmethod
    def extracted(cls, study: Study, layer: str, files: Sequence[str], views: int = 1) -> "Stream":
        """The stream of those files that can be read, once all are in the store."""
        stream = cls(study, layer, files, views)
        readable: list[str] = []
        for start in range(0, len(files), BATCH):
            study.session.report(Progress("Extracting activations", start, len(files)))
            readable += stream._read(files[start : start + BATCH])
        if not readable:
            raise FieldmarksError("None of these photos can be read.")
        return cls(study, layer, readable, views)

    def __iter__(self) -> Iterator["Tensor"]:
        return (batch for _, batch in self.with_files())

    def with_files(self) -> Iterator[tuple[list[str], "Tensor"]]:
        for start in range(0, len(self.files), BATCH):
            if found := self._read(self.files[start : start + BATCH]):
                yield list(found), self.study.tensor(np.concatenate(list(found.values())))

    def _read(self, files: Sequence[str]) -> dict[str, np.ndarray]:
        # The plain view is an entry of its own, since everything but learning needs no other.
        plain = self._views(files, range(1))
        if self.views == 1:
            return plain
        return {
            file: np.concatenate([plain[file], more])
            for file, more in self._views(list(plain), range(1, self.views)).items()
        }

    def _views(self, files: Sequence[str], views: range) -> dict[str, np.ndarray]:
        study, which = self.study, (self.layer, views.start, views.stop)
        found = {file: stored.values for file in files if (stored := _stored_views(study, file, *which))}
        if pixels := readable_pixels(study, [file for file in files if file not in found]):
            for file, values in zip(pixels, self._computed(np.stack([*pixels.values()]), views), strict=True):
                _stored_views.put(Activations(values), study, file, *which)
                found[file] = values
        return {file: found[file] for file in files if file in found}

    def _computed(self, pixels: np.ndarray, views: range) -> np.ndarray:
        from fieldmarks.basis.views import make_views

        def of_views(inputs: "Tensor") -> list["Tensor"]:
            images = make_views(inputs, views.stop).unflatten(0, (len(inputs), -1))[:, views.start :]
            values = classifier_of(self.study).activations(images.flatten(0, 1), self.layer)
            return [values.half().unflatten(0, (len(inputs), -1))]

        return on_inputs(self.study, of_views, pixels)[0].cpu().numpy()
