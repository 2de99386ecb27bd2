"""A layer's activations, extracted once into the store and streamed from there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.arrays import Array
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import UnreadableImageError
from fieldmarks.models.outputs import nearest_names
from fieldmarks.workflow.photos import see
from fieldmarks.workflow.session import QUICK, Progress, task
from fieldmarks.workflow.study import Study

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


@task("List the layers", QUICK)
def basis_layers(study: Study) -> Layers:
    def compute() -> Layers:
        nodes, layers = study.network.nodes, study.network.cut_layers
        if not layers:
            raise FieldmarksError(
                "This model has no layer that all later ones depend on alone, so it can't be cut."
            )
        return Layers({name: nodes[number].shape for name, number in layers.items()}, list(layers)[-1])

    return study.session.cached(Layers, study.key(), compute)


def head_after(study: Study, layer: str) -> "Head":
    return partial(study.network.run, start=study.network.cut_layers[layer])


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
        study, store = self.study, self.study.session.store
        keys = {
            file: study.key(study.photos_key([file]), self.layer, views.start, views.stop) for file in files
        }
        found = {file: stored.values for file in files if (stored := store.get(Activations, keys[file]))}
        pixels = {}
        for file in (file for file in files if file not in found):
            try:
                pixels[file] = see(study.path(file), study.record.preprocessing).pixels
            except UnreadableImageError:
                continue
        if pixels:
            for file, values in zip(
                pixels, self._computed(np.stack(list(pixels.values())), views), strict=True
            ):
                store.put(keys[file], Activations(values))
                found[file] = values
        return {file: found[file] for file in files if file in found}

    def _computed(self, pixels: np.ndarray, views: range) -> np.ndarray:
        import torch

        from fieldmarks.basis.views import make_views
        from fieldmarks.devices import exact_arithmetic

        network = self.study.network
        images = make_views(self.study.model_input(pixels), views.stop).unflatten(0, (len(pixels), -1))[
            :, views.start :
        ]
        batches = (
            images.flatten(0, 1)
            .contiguous(memory_format=torch.channels_last)
            .split(4 if images.is_cpu else 4 * BATCH)
        )
        with exact_arithmetic():
            values = torch.cat([network.run(batch, stop=network.cut_layers[self.layer]) for batch in batches])
        return values.half().unflatten(0, (len(pixels), -1)).cpu().numpy()
