"""Extra views of each image, which give a small image set more patches to learn from."""

import torch
import torch.nn.functional as F
from torch import Tensor

# Left, top and side of each view as shares of the image, and whether it is mirrored.
_VIEWS = (
    (0.0, 0.0, 1.0, False),
    (0.0, 0.0, 1.0, True),
    (0.0, 0.0, 0.7, False),
    (0.3, 0.3, 0.7, False),
    (0.3, 0.0, 0.7, True),
    (0.0, 0.3, 0.7, True),
)
_ENOUGH_VIEWS = 3000


def view_count(images: int) -> int:
    """How many views of each image to learn from: six for a small set, down to one from 3,000 images up."""
    return min(len(_VIEWS), -(-_ENOUGH_VIEWS // max(images, 1)))


def make_views(images: Tensor, count: int) -> Tensor:
    """`[images, 3, H, W]` → `[images × count, 3, H, W]`: each image, its mirror image, then enlarged corners.

    The views of an image are adjacent and hold no randomness, so their activations can be cached.
    """
    height, width = images.shape[-2:]
    views = []
    for left, top, side, mirrored in _VIEWS[:count]:
        rows = slice(round(top * height), round((top + side) * height))
        columns = slice(round(left * width), round((left + side) * width))
        view = F.interpolate(images[..., rows, columns], size=(height, width), mode="bilinear")
        views.append(view.flip(-1) if mirrored else view)
    return torch.stack(views, dim=1).flatten(0, 1)
