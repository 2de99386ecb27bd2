"""Where a set of maps has its weight."""

import torch.nn.functional as F
from torch import Tensor

from fieldmarks.scores.removal import pooled_around

SPIKE_PIXELS = 0.001  # of the image
DELETED_PIXELS = 0.12


def spike_shares(maps: Tensor) -> Tensor:
    """For each of `[maps, h, w]`: the share of its relevance on its strongest thousandth of the pixels."""
    sizes = maps.abs().flatten(1)
    return sizes.topk(max(1, round(SPIKE_PIXELS * sizes.shape[1]))).values.sum(1) / sizes.sum(1).clamp(
        min=1e-30
    )


def hottest_region(heat: Tensor) -> Tensor:
    """bool `[h, w]`. It is of regions, not of single pixels: scattered holes would disturb any model."""
    smooth = pooled_around(F.avg_pool2d, heat.nan_to_num(), max(1, len(heat) // 28))
    return smooth >= smooth.flatten().topk(max(1, round(DELETED_PIXELS * heat.numel()))).values[-1]
