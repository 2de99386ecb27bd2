"""Simple ways to ten maps, which the components have to beat."""

import torch
from torch import Tensor

from fieldmarks.concepts.grids import blurred, places
from fieldmarks.concepts.nmf import factorise

BLOB_WIDTH = 0.06  # of the image's side; the scoring's threshold then chooses the radius that suits best


def blobs(heat: Tensor, count: int) -> Tensor:
    """`[count, h, w]`: round blobs on the peaks of one heatmap. They know places, but no shapes."""
    left, cells, found = blurred(heat.relu(), BLOB_WIDTH / 2).flatten(), places(heat), []
    for _ in range(count):
        distances = (cells - cells[left.argmax()]).square().sum(1)
        found.append(torch.exp(-distances / (2 * BLOB_WIDTH**2)))
        left = left * (1 - found[-1])
    return torch.stack(found).view(count, *heat.shape)


def ice(activations: Tensor, count: int) -> Tensor:
    """`[images, count, h, w]`: one NMF of a whole class's activations (Zhang et al. 2021)."""
    column = activations.relu().transpose(0, 1).flatten(1)[..., None]
    return factorise(column, count)[1].view(count, len(activations), *activations.shape[2:]).transpose(0, 1)
