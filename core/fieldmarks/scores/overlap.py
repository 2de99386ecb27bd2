"""How well maps cover masks."""

import torch
from torch import Tensor

from fieldmarks.scores.protocol import THRESHOLDS

CHANCE_SHIFTS = 4


def overlaps(maps: Tensor, masks: Tensor) -> Tensor:
    """IoU of uint8 `[maps, h, w]` above each threshold with bool masks, as `[thresholds, maps, masks]`.

    It is NaN for an empty mask.
    """
    maps, masks = maps.flatten(1), masks.flatten(1)
    marked = masks.any(0).nonzero()[:, 0]  # only these pixels can be in an intersection
    inside, truth = maps[:, marked], masks[:, marked].float().T
    both = torch.stack([(inside > threshold).float() @ truth for threshold in THRESHOLDS])
    counts = torch.stack([torch.bincount(row, minlength=256) for row in maps])
    above = (maps.shape[1] - counts.cumsum(1))[:, THRESHOLDS].T
    iou = both / (above[:, :, None] + truth.sum(0) - both)
    return torch.where(masks.any(1), iou, torch.nan)


def chance_overlaps(maps: Tensor, masks: Tensor, seed: int) -> Tensor:
    """`[thresholds, masks]`: the best IoU that the same maps reach when moved to random places."""
    generator = torch.Generator().manual_seed(seed)
    shifts = (
        (torch.rand(CHANCE_SHIFTS, 2, generator=generator) * torch.tensor(maps.shape[1:])).long().tolist()
    )
    return torch.stack([overlaps(maps, masks.roll(shift, (1, 2))).amax(1) for shift in shifts]).mean(0)
