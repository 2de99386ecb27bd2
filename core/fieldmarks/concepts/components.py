"""One image's many maps as a few components."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmarks.concepts.nmf import TINY, factorise
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.devices import exact_arithmetic


@dataclass(frozen=True)
class Components:
    """Largest share first. A component that the maps have no use for is all zeros."""

    pixels: Tensor  # uint8 [components, h, w], each scaled to its own peak
    shares: Tensor  # [components], of the maps' positive relevance
    similarities: Tensor  # [components, maps], cosines
    strengths: Tensor  # [maps], each one's positive relevance


@exact_arithmetic()
def find_components(maps: Tensor, factorised: list[bool], recipe: Recipe) -> Components:
    """`maps` is signed `[maps, h, w]`; `factorised` says which of them shape the components."""
    scaled = scale_maps(maps, recipe.scaling)
    chosen = slice(None) if all(factorised) or not any(factorised) else factorised
    _, parts = factorise(scaled[chosen], recipe.components, radius=recipe.radius)
    # A component claims the relevance under it, as far as it is strong there and no other claims it too.
    claims = parts / parts.amax((1, 2), keepdim=True).clamp(min=1e-30)
    positive = maps.relu()
    shares = (claims * (positive.sum(0) / claims.sum(0).clamp(min=1))).sum((1, 2))
    order = shares.argsort(descending=True, stable=True)
    parts = (parts * (shares > 0)[:, None, None])[order]
    lengths = scaled.flatten(1).norm(dim=1).clamp(min=TINY)
    similarities = F.normalize(parts.flatten(1)) @ scaled.flatten(1).T / lengths
    shares = F.normalize(shares[order], p=1, dim=0, eps=1e-30)
    return Components(to_bytes(parts), shares, similarities, positive.sum((1, 2)))


def describe(pixels: Tensor, activations: Tensor) -> Tensor:
    """`[components, channels]`: the mean of `[channels, h, w]` activations where each component lies."""
    weights = _shrunk(pixels, activations.shape[1:]).flatten(1).square()
    return F.normalize(weights, p=1) @ activations.flatten(1).float().T


def sketch(pixels: Tensor, side: int) -> Tensor:
    return _shrunk(pixels, (side, side)).round().to(torch.uint8)


def scale_maps(maps: Tensor, scaling: str) -> Tensor:
    if scaling == "min-max":
        low, high = maps.amin((1, 2), keepdim=True), maps.amax((1, 2), keepdim=True)
        return (maps - low).mul_(255 / (high - low).clamp(min=1e-30))
    # Every map counts the same, and hot spots are damped, so that faint parts get components too.
    scaled = _unit_length(maps.relu())
    heat = scaled.square().sum(0).sqrt()
    return _unit_length(scaled.div_((heat + 0.05 * heat.max() + TINY).sqrt()))


def to_bytes(maps: Tensor) -> Tensor:
    """The positive part of each `[..., h, w]` map, from 0 to 255."""
    peaks = maps.amax((-2, -1), keepdim=True).clamp(min=1e-30)
    return (maps / peaks).clamp_(min=0).mul_(255).round_().to(torch.uint8)


def _unit_length(maps: Tensor) -> Tensor:
    return maps.div_(torch.linalg.vector_norm(maps, dim=(1, 2), keepdim=True).clamp(min=1e-18))


def _shrunk(pixels: Tensor, size: tuple[int, ...]) -> Tensor:
    return F.interpolate(pixels[None].float(), size, mode="bilinear", antialias=True)[0]
