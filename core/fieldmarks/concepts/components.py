"""Each image's many maps as a few components."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmarks.concepts.grids import resized
from fieldmarks.concepts.nmf import TINY, factorise
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.devices import exact_arithmetic


@dataclass(frozen=True)
class Components:
    """Of a batch, each image's largest share first. One that the maps have no use for is all zeros."""

    pixels: Tensor  # uint8 [images, components, height, width], each scaled to its own peak
    shares: Tensor  # [images, components], of the maps' positive relevance
    similarities: Tensor  # [images, components, maps], cosines
    strengths: Tensor  # [images, maps], each one's positive relevance


@exact_arithmetic()
def find_components(maps: Tensor, factorised: list[bool], recipe: Recipe) -> Components:
    """`maps` is signed `[images, maps, height, width]`; `factorised` says which shape the components."""
    scaled = scale_maps(maps, recipe.scaling)
    chosen = slice(None) if all(factorised) or not any(factorised) else factorised
    return as_components(
        factorise(scaled[:, chosen], recipe.components, radius=recipe.radius)[1], maps, scaled
    )


def as_components(
    parts: Tensor,
    maps: Tensor,
    scaled: Tensor,
    in_pixels: Callable[[Tensor], Tensor] = lambda parts: parts,
    power: int = 1,
) -> Components:
    # A component claims the relevance under it, as far as it is strong there and no other claims it too.
    claims = parts / parts.amax((2, 3), keepdim=True).clamp(min=1e-30)
    positive = maps.relu()
    heat = (positive.sum(1) / positive.sum((1, 2, 3)).clamp(min=1e-30)[:, None, None]) ** power
    shares = (claims * (heat / claims.sum(1).clamp(min=1))[:, None]).sum((2, 3))
    shares, order = shares.sort(dim=1, descending=True, stable=True)
    claims = claims.take_along_dim(order[..., None, None], 1) * (shares > 0)[..., None, None]
    lengths = scaled.flatten(2).norm(dim=2).clamp(min=TINY)
    similarities = F.normalize(claims.flatten(2), dim=2) @ scaled.flatten(2).mT / lengths[:, None]
    shares = F.normalize(shares, p=1, dim=1, eps=1e-30)
    return Components(to_bytes(in_pixels(claims)), shares, similarities, positive.sum((2, 3)))


def describe(regions: Tensor, activations: Tensor) -> Tensor:
    """`[images, regions, channels]`: the mean of the activations where each region lies."""
    weights = resized(regions.float(), activations.shape[2:]).flatten(2).square()
    return F.normalize(weights, p=1, dim=2, eps=1e-30) @ activations.flatten(2).float().mT


def sketch(pixels: Tensor, side: int) -> Tensor:
    return resized(pixels.float(), (side, side)).round().to(torch.uint8)


def scale_maps(maps: Tensor, scaling: str) -> Tensor:
    """`[..., maps, h, w]`, made non-negative."""
    if scaling == "min-max":
        low, high = maps.amin((-2, -1), keepdim=True), maps.amax((-2, -1), keepdim=True)
        return (maps - low).mul_(255 / (high - low).clamp(min=1e-30))
    # Every map counts the same, and hot spots are damped, so that faint parts get components too.
    scaled = _unit_length(maps.relu())
    heat = scaled.square().sum(-3, keepdim=True).sqrt()
    return _unit_length(scaled.div_((heat + 0.05 * heat.amax((-2, -1), keepdim=True) + TINY).sqrt()))


def to_bytes(maps: Tensor) -> Tensor:
    """The positive part of each `[..., h, w]` map, from 0 to 255."""
    peaks = maps.amax((-2, -1), keepdim=True).clamp(min=1e-30)
    return (maps / peaks).clamp_(min=0).mul_(255).round_().to(torch.uint8)


def _unit_length(maps: Tensor) -> Tensor:
    return maps.div_(torch.linalg.vector_norm(maps, dim=(-2, -1), keepdim=True).clamp(min=1e-18))
