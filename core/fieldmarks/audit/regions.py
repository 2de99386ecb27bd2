"""Regions of the model's view, as masks and boxes."""

import numpy as np
import scipy
from PIL import Image

PIECE_SIDE = 56
CORE = 0.35  # of a heat map's peak
LARGEST_MARK = 0.16  # of the photo, as a `piece`. Set on the tuning half of benchmarks/audit.py.


def heat_at(heat: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.asarray(
        Image.fromarray(heat.astype(np.float32)).resize((shape[1], shape[0]), Image.Resampling.BILINEAR)
    )


def mask_at(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return heat_at(mask, shape) > 0.5


def around_peak(heat: np.ndarray, least: float) -> np.ndarray:
    """The connected part above `least` that holds the peak."""
    parts = scipy.ndimage.label(heat >= min(least, heat.max()))[0]
    return parts == parts.flat[heat.argmax()]


def piece(heat: np.ndarray) -> np.ndarray:
    """The one thing that a heat map lies on, as a small mask with a margin."""
    fine = heat_at(heat, (PIECE_SIDE, PIECE_SIDE))
    return scipy.ndimage.binary_dilation(around_peak(fine, CORE * fine.max()))


def box_of(mask: np.ndarray) -> tuple[float, float, float, float]:
    """As shares of the sides."""
    rows, columns = scipy.ndimage.find_objects(mask.astype(np.uint8))[0]
    height, width = mask.shape
    return columns.start / width, rows.start / height, columns.stop / width, rows.stop / height


def box_mask(box: tuple[float, ...], side: int = PIECE_SIDE) -> np.ndarray:
    left, top, right, bottom = box
    steps = (np.arange(side) + 0.5) / side
    return np.outer((steps >= top) & (steps <= bottom), (steps >= left) & (steps <= right))


def lies_in(heat: np.ndarray, region: np.ndarray | tuple[float, ...] | None) -> bool:
    """Whether a heat map peaks in a mask or a box."""
    if region is None:
        return False
    mask = box_mask(region) if isinstance(region, tuple) else mask_at(region, (PIECE_SIDE, PIECE_SIDE))
    return bool(mask.flat[heat_at(heat, mask.shape).argmax()])


def beside(mask: np.ndarray, turn: int) -> tuple[int, int]:
    """How far to roll a photo so that what lay next to the mask comes under it, from within the photo."""
    (left, top, right, bottom), (height, width) = box_of(mask), mask.shape
    down, across = round((bottom - top) * height), round((right - left) * width)
    room = {
        (down, 0): top * height / down,
        (-down, 0): (1 - bottom) * height / down,
        (0, across): left * width / across,
        (0, -across): (1 - right) * width / across,
    }
    fitting = [step for step, share in room.items() if share >= 1] or [max(room, key=room.__getitem__)]
    return fitting[turn % len(fitting)]


def anywhere(mask: np.ndarray, seed: int) -> tuple[int, int]:
    """A random roll that keeps the mask inside the photo."""
    left, top, right, bottom = box_of(mask)
    down, across = np.random.default_rng(seed).uniform((-top, -left), (1 - bottom, 1 - right)) * mask.shape
    return int(down), int(across)


def filled(pixels: np.ndarray, mask: np.ndarray, *, widen: bool = False) -> np.ndarray:
    import torch

    from fieldmarks.scores.removal import removed, widened

    hole = widened(torch.tensor(mask)) if widen else torch.tensor(mask)
    return removed(torch.tensor(pixels), hole[None])[0].numpy()
