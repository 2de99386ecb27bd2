"""Taking a region out of a photo."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

CONTROLS = 2
CONTROL_TRIES = 12


def pooled_around(pool: Callable[..., Tensor], values: Tensor, reach: int) -> Tensor:
    """Over a square around each of `[h, w]`. One side at a time, as the square grows with the photo."""
    side = 2 * reach + 1
    return pool(pool(values[None], (side, 1), 1, (reach, 0)), (1, side), 1, (0, reach))[0]


def widened(mask: Tensor) -> Tensor:
    """A bool `[h, w]` mask with a margin, so that no rim of the thing is left behind."""
    margin = max(1, round(0.02 * len(mask)))
    return pooled_around(F.max_pool2d, mask.float(), margin) > 0


def control_masks(mask: Tensor, seed: int) -> Tensor:
    """`[CONTROLS, h, w]`: the same shape and area elsewhere, at the random places that overlap it least."""
    generator = torch.Generator().manual_seed(seed)
    shifts = (torch.rand(CONTROL_TRIES, 2, generator=generator) * torch.tensor(mask.shape)).long().tolist()
    moved = torch.stack([mask.roll(shift, (0, 1)) for shift in shifts])
    return moved[(moved & mask).sum((1, 2)).argsort(stable=True)[:CONTROLS]]


def removed(pixels: Tensor, masks: Tensor) -> Tensor:
    """uint8 `[h, w, 3]` with each of the `[n, h, w]` masks filled smoothly from around it.

    A flat patch would add edges of its own, which the model would react to.
    """
    steps = (torch.linspace(0, 1, side, device=pixels.device) for side in pixels.shape[:2])
    rows, columns = (1 / (1 + ((step[:, None] - step) / 0.03) ** 2) ** 2 for step in steps)
    kept = ~masks[:, None]
    image = pixels.permute(2, 0, 1).float()
    fill = (rows @ (image * kept) @ columns) / (rows @ kept.float() @ columns).clamp(min=1e-20)
    return torch.where(kept, image, fill).round().clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1)
