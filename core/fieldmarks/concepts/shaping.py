"""One-pass maps as components that have the shape of a thing, and of the same thing in each photo.

A photo's own factorisation is blotchy, and cuts the object wherever suits that photo. So each part is drawn
towards the look that the class's other photos have in its place, and spread over the patches like it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmarks.concepts.components import Components, as_components, describe, scale_maps
from fieldmarks.concepts.grids import along_edges, blurred, places, resized
from fieldmarks.concepts.nmf import factorise
from fieldmarks.devices import exact_arithmetic

# Chosen on other cars, birds and models than those whose scores docs/scoring.md gives.
MAP_BLUR = 0.03  # of the image's side
SWEEPS = 25
SPREAD_SHARE, SPREAD_TEMPERATURE, SPREAD_REACH = 0.6, 0.2, 0.3  # the last is of the image's side
CONSENSUS_TEMPERATURE, CONSENSUS_DIMENSIONS = 0.25, 32
CONSENSUS_SHARE = 0.5  # the look of a part is the mean of its nearest ones, this many for each example photo
# One-pass maps have a faint haze everywhere, which in a plain sum makes any wide background the top concept.
SHARE_POWER = 2


@exact_arithmetic()
def rough_parts(maps: Tensor, count: int) -> Tensor:
    """Signed `[images, maps, h, w]` → `[images, count, h, w]`, by NMF of each image's maps."""
    return factorise(scale_maps(blurred(maps, MAP_BLUR), "balanced"), count, sweeps=SWEEPS)[1]


def looks(parts: Tensor, patches: Tensor) -> Tensor:
    """`[images, parts, dimensions]`: the direction of the patches under each part."""
    return F.normalize(describe(parts, _directions(patches, CONSENSUS_DIMENSIONS)), dim=2)


@exact_arithmetic()
def shaped_components(
    maps: Tensor, parts: Tensor, patches: Tensor, examples: Tensor, pixels: Tensor
) -> Components:
    """`examples` are the `looks` of the class's first photos, and `pixels` are uint8."""
    parts = _spread(_agreed(parts, patches, examples), patches)
    maps = blurred(maps, MAP_BLUR)
    return as_components(
        parts,
        maps,
        scale_maps(maps, "balanced"),
        lambda parts: resized(along_edges(parts, pixels), pixels.shape[1:3]),
        SHARE_POWER,
    )


def _agreed(parts: Tensor, patches: Tensor, examples: Tensor) -> Tensor:
    known, count = examples.flatten(0, 1), max(1, round(CONSENSUS_SHARE * len(examples)))
    nearest = (looks(parts, patches) @ known.T).topk(count).indices
    likeness = F.normalize(known[nearest].mean(2), dim=2) @ _directions(
        patches, CONSENSUS_DIMENSIONS
    ).flatten(2)
    return parts * torch.exp((likeness - likeness.amax(2, keepdim=True)) / CONSENSUS_TEMPERATURE).view_as(
        parts
    )


def _spread(parts: Tensor, patches: Tensor) -> Tensor:
    directions, cells = _directions(patches).flatten(2), places(patches)
    affinity = directions.mT @ directions / SPREAD_TEMPERATURE - torch.cdist(cells, cells) ** 2 / (
        2 * SPREAD_REACH**2
    )
    return parts.lerp((parts.flatten(2) @ affinity.softmax(2).mT).view_as(parts), SPREAD_SHARE)


def _directions(patches: Tensor, dimensions: int | None = None) -> Tensor:
    return F.normalize(patches[:, :dimensions], dim=1)
