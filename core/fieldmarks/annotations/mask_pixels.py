"""What the pixels of a mask file stand for, however an editor saved it."""

from pathlib import Path

import numpy as np
from PIL import Image

from fieldmarks.errors import FieldmarksError
from fieldmarks.images.decoding import open_image

COLOUR = 1 << 24  # set on a packed colour, to tell it from an index
MOST_VALUES = 100
DIMMEST_STROKE = 100  # below it, values are indices


def distinct_values(path: Path) -> list[int]:
    """The values in a mask. One with soft edges counts as 0 and 255."""
    pixels = mask_values(path)
    values = np.unique(pixels)
    if len(values) > 2 and (levels := _levels(pixels)) is not None and _is_soft(levels):
        return [0, 255]
    if len(values) > MOST_VALUES:
        raise FieldmarksError(
            f"{path} has {len(values):,} different values, so it seems to be a photo and not a mask. "
            "Give the folder that holds only the masks. If it is a mask of several colours that blend, "
            "save it without anti-aliasing."
        )
    return values.tolist()


def binary(path: Path) -> np.ndarray:
    pixels = mask_values(path)
    levels = pixels if (own := _levels(pixels)) is None else own
    return levels > levels.max() // 2


def mask_values(path: Path) -> np.ndarray:
    """[height, width] of indices, greys or packed colours, with 0 for black or transparent."""
    with open_image(path) as image:
        white_first = image.mode == "P" and (image.getpalette() or [])[:6] == [255, 255, 255, 0, 0, 0]
        if image.mode == "1" or (white_first and image.getextrema()[1] in (0, 1)):
            return np.asarray(image.convert("L"))
        if len(image.getbands()) == 1:
            return np.asarray(image)
        return _from_colours(image.convert("RGBA"))


def packed(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb.astype(np.int32), -1, 0)
    return np.where((red == green) & (green == blue), red, COLOUR | red << 16 | green << 8 | blue)


def _from_colours(image: Image.Image) -> np.ndarray:
    rgba = np.asarray(image)
    values, alpha = packed(rgba[..., :3]), rgba[..., 3]
    if alpha.min() > 0:
        return values
    painted = values[alpha > alpha.max() // 2]
    one_colour = painted.size == 0 or painted.min() == painted.max()
    if one_colour and painted.size and painted[0] > 0:
        return np.where(alpha > alpha.max() // 2, painted[0], 0)
    if one_colour or len(np.unique(painted)) > MOST_VALUES:  # black strokes, or a photo that was cut out
        return alpha
    return np.where(alpha > 0, values, 0)


def _levels(pixels: np.ndarray) -> np.ndarray | None:
    """From 0 to 255, if the mask is of one bright grey or colour and its shades."""
    if pixels.max() >= COLOUR:
        channels = np.stack(
            [np.where(pixels >= COLOUR, pixels >> shift, pixels) & 255 for shift in (16, 8, 0)], -1
        )
        pixels = channels.max(axis=-1)
        hue = channels.reshape(-1, 3)[pixels.argmax()] / pixels.max()
        if np.abs(channels - pixels[..., None] * hue).max() > 3:
            return None
    top = int(pixels.max())
    return np.rint(pixels * (255 / top)).astype(np.int16) if top >= DIMMEST_STROKE else None


def _is_soft(levels: np.ndarray) -> bool:
    """Whether the values between off and on are blur or noise, and neither classes nor a photo's shades."""
    between = (levels > 0) & (levels < 255)
    corner = levels[1:, 1:]
    flat = between[1:, 1:] & (corner == levels[:-1, 1:]) & (corner == levels[1:, :-1])
    if flat.sum() < 0.25 * between.sum() and between.mean() < 0.25:  # a class would fill an area
        return True
    values, middle = np.unique(levels), (levels >= 16) & (levels < 240)
    if len(values) <= 32 or np.count_nonzero(values >= 128) <= 8:
        return False
    has_areas = (flat & middle[1:, 1:]).sum() > 0.5 * middle.sum()
    if middle.mean() < 0.25 and not has_areas:
        return True
    # A wide blur rises and falls steadily, where a photo goes up and down, and classes jump.
    steps = np.diff(levels, axis=1)[middle[:, 1:] & middle[:, :-1]]
    moves = steps[steps != 0]
    is_steady = np.count_nonzero(np.diff(np.sign(moves))) < 0.1 * len(moves)
    return bool(is_steady and np.mean(levels < 16) > 0.05 and not (has_areas and np.abs(moves).mean() > 2))
