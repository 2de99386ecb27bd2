"""A concept basis and its file format."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from fieldmarks.basis.settings import KINDS, Kind
from fieldmarks.errors import FieldmarksError

_FORMAT = "fieldmarks-basis-1"
_ORTHONORMAL_TOLERANCE = 1e-2  # lets float16 files in


@dataclass(frozen=True, kw_only=True, eq=False)
class Basis:
    """One detector per channel: detector i fires on a patch x where `directions[i] · x > thresholds[i]`."""

    kind: Kind
    directions: Tensor  # [D, D], orthonormal rows
    thresholds: Tensor  # [D], in the layer's own units
    layer: str = ""
    names: tuple[str, ...] = ()  # one per detector, or none at all
    model: tuple[str, ...] = ()  # marks of the model that it was learned for, if that is known

    def __post_init__(self) -> None:
        if self.names and len(self.names) != len(self):
            raise FieldmarksError(
                f"A basis of {len(self)} detectors was given {len(self.names)} names; give one for each."
            )

    def __len__(self) -> int:
        return len(self.thresholds)

    def named(self, *, layer: str, names: Sequence[str] = ()) -> "Basis":
        return replace(self, layer=layer, names=tuple(names))

    def to(self, device: torch.device | str) -> "Basis":
        return replace(self, directions=self.directions.to(device), thresholds=self.thresholds.to(device))

    def distances(self, activations: Tensor) -> Tensor:
        """`[images, D, h, w]` → each patch's signed distance to each detector's plane, in the same shape."""
        if activations.ndim != 4 or activations.shape[1] != len(self):
            raise FieldmarksError(
                f"This basis needs activations of shape [images, {len(self)}, h, w], not "
                f"{list(activations.shape)}. Use the model and layer that it was learned for."
            )
        patches = activations.movedim(1, -1).to(self.directions.dtype)
        projections = patches if self.kind == "natural" else patches @ self.directions.T
        return (projections - self.thresholds).movedim(-1, 1)

    def to_bytes(self) -> bytes:
        """The basis as the contents of a safetensors file."""
        tensors = {"directions": self.directions.contiguous(), "thresholds": self.thresholds.contiguous()}
        metadata = {
            "format": _FORMAT,
            "kind": self.kind,
            "layer": self.layer,
            "names": json.dumps(self.names),
            "model": " ".join(self.model),
        }
        return safetensors.torch.save({name: one.cpu() for name, one in tensors.items()}, metadata)


def load_basis(path: Path) -> Basis:
    """Read and check a file that holds `Basis.to_bytes()`. The basis is on the CPU."""

    def refusal(cause: str) -> FieldmarksError:
        return FieldmarksError(
            f"{path.name} is not a usable basis: {cause}. Export it again from Fieldmarks."
        )

    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != _FORMAT:
                raise refusal(f"its format is {metadata.get('format')!r}, not {_FORMAT!r}")
            directions, thresholds = (file.get_tensor(key).float() for key in ("directions", "thresholds"))
        names = json.loads(metadata.get("names", "[]"))
    except OSError as error:
        raise refusal(str(error)) from error
    except (SafetensorError, ValueError, RecursionError) as error:
        raise refusal("it is damaged, or is another kind of file") from error

    size = thresholds.numel()
    if not size or thresholds.shape != (size,) or directions.shape != (size, size):
        raise refusal(f"directions {list(directions.shape)} do not fit thresholds {list(thresholds.shape)}")
    if not (directions.isfinite().all() and thresholds.isfinite().all()):
        raise refusal("it holds numbers that are not finite")
    if not torch.allclose(directions @ directions.T, torch.eye(size), atol=_ORTHONORMAL_TOLERANCE):
        raise refusal("its directions are not orthonormal")
    if (kind := metadata.get("kind")) not in KINDS:
        raise refusal(f"its kind is {kind!r}, not one of {', '.join(KINDS)}")
    if kind == "natural" and not directions.equal(torch.eye(size)):
        raise refusal("it is marked natural, but its directions are not the layer's channels")
    if not (isinstance(names, list) and len(names) in (0, size) and all(isinstance(n, str) for n in names)):
        raise refusal(f"its names are not a list of {size} texts")
    layer, model = metadata.get("layer", ""), tuple(metadata.get("model", "").split())
    return Basis(
        kind=kind, directions=directions, thresholds=thresholds, layer=layer, names=tuple(names), model=model
    )
