"""Values on a coarse grid over an image: smoothing them, and bringing them to the image's own edges."""

import torch
import torch.nn.functional as F
from torch import Tensor

LARGEST_SIDE = 32  # a finer grid is pooled, since patches are compared in pairs
EDGE_SIDE = 56  # the grid on which regions follow the image's edges
EDGE_REACH, EDGE_CELLS = 0.04, 3  # of the image's side; and where that is cut off, in cells of half that grid
EDGE_CONTRAST = 0.15  # between RGB colours from 0 to 1


def bounded(values: Tensor) -> Tensor:
    return (
        F.avg_pool2d(values, factor, ceil_mode=True)
        if (factor := -(-max(values.shape[2:]) // LARGEST_SIDE)) > 1
        else values
    )


def resized(values: Tensor, size: tuple[int, ...]) -> Tensor:
    """`[images, channels, h, w]`"""
    return F.interpolate(values, tuple(size), mode="bilinear", antialias=size[0] < values.shape[2])


def blurred(values: Tensor, width: float) -> Tensor:
    """`[..., h, w]` under a Gaussian whose deviation is this share of the image's side."""
    steps = (torch.arange(side, device=values.device) / side for side in values.shape[-2:])
    rows, columns = (torch.softmax(-((step[:, None] - step) ** 2) / (2 * width**2), 1) for step in steps)
    return rows @ values @ columns.T


def places(like: Tensor) -> Tensor:
    """`[cells, 2]`: the centre of each cell of a `[..., h, w]` grid, from 0 to 1."""
    steps = (torch.arange(side, dtype=like.dtype, device=like.device) for side in like.shape[-2:])
    return torch.cartesian_prod(*((step + 0.5) / len(step) for step in steps))


def along_edges(regions: Tensor, pixels: Tensor) -> Tensor:
    """Coarse `[images, regions, h, w]` at `EDGE_SIDE`: each place averages nearby cells of its colour.

    That is joint bilateral upsampling (Kopf et al. 2007). `pixels` are uint8 `[images, height, width, 3]`.
    """
    side, reach = EDGE_SIDE // 2, EDGE_CELLS
    fine = resized(pixels.permute(0, 3, 1, 2).float() / 255, (EDGE_SIDE, EDGE_SIDE))

    def around(values: Tensor) -> Tensor:
        """`[images, cells, channels, neighbours]`"""
        windows = F.unfold(F.pad(values, (reach,) * 4, mode="replicate"), 2 * reach + 1)
        return windows.unflatten(1, (values.shape[1], -1)).permute(0, 3, 1, 2)

    colours = F.pixel_unshuffle(fine, 2).unflatten(1, (3, 4)).flatten(3).permute(0, 3, 2, 1)  # four to a cell
    neighbours = around(F.avg_pool2d(fine, 2))
    quarters, offsets = torch.tensor([-0.25, 0.25]).to(fine), torch.arange(-reach, reach + 1).to(fine)
    apart = (
        torch.cdist(torch.cartesian_prod(quarters, quarters), torch.cartesian_prod(offsets, offsets)) / side
    )
    # The square of a place's own colour is the same for all its neighbours, so the softmax needs none.
    likeness = (colours @ neighbours - neighbours.square().sum(2, keepdim=True) / 2) / EDGE_CONTRAST**2
    weights = torch.softmax(likeness - apart**2 / (2 * EDGE_REACH**2), 3)
    shared = around(resized(regions, (side, side))) @ weights.mT
    return F.pixel_shuffle(shared.permute(0, 2, 3, 1).flatten(1, 2).unflatten(2, (side, side)), 2)
