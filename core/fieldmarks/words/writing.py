"""Whether a region is text or a logo. The encoder reads writing, and so likens it to what it says."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFilter

IN_PLACE = (
    "text written on a photo",
    "a photo with text on it",
    "a photo with a logo on it",
    "a sign with letters",
    "text",
    "logo",
    "watermark",
)
CLOSE_UP = (
    "a photo with a word written on it",
    "a photo with a logo on it",
    "a photo with a name printed on it",
    "text written on a photo",
)
BLANK = "a plain background"  # which fits those phrases nearly as well as writing does
# Cosines, set on other marks than those of benchmarks/words.py. The two fits of planted marks added up
# to 0.118 or more, and those of other concepts to 0.111 or less.
WORTH_A_CLOSE_UP, BOTH_FITS = 0.04, 0.115
FAINTEST_STROKES = 18
TILE, SMALLEST_CROP = 112, 0.18


def is_writing(
    in_place: np.ndarray,
    sheet: Image.Image,
    look: Callable[[Image.Image], np.ndarray],
    encode: Callable[[list[str]], np.ndarray],
) -> bool:
    """`sheet` is its `close_ups`, and `look` gives a picture's embedding."""
    fit = (encode(list(IN_PLACE)) @ in_place).mean()
    if fit < WORTH_A_CLOSE_UP or stroke_contrast(sheet) < FAINTEST_STROKES:
        return False
    blank, *close = encode([BLANK, *CLOSE_UP]) @ look(sheet)
    return bool(np.mean(close) > blank and fit + np.mean(close) >= BOTH_FITS)


def stroke_contrast(sheet: Image.Image) -> float:
    """In grey levels, in the middle of most of its tiles. To the encoder, an empty corner is a caption."""
    grey, rim = sheet.convert("L"), TILE // 8
    strokes = np.abs(np.asarray(grey, float) - np.asarray(grey.filter(ImageFilter.GaussianBlur(4))))
    middles = strokes.reshape(2, TILE, 2, TILE)[:, rim:-rim, :, rim:-rim]
    return float(np.median(np.percentile(middles, 97, axis=(1, 3))))


def close_ups(regions: list[tuple[Image.Image, tuple[float, ...]]]) -> Image.Image:
    """Four boxes of photos in one picture, which takes one pass."""
    sheet = Image.new("RGB", (2 * TILE, 2 * TILE))
    for number in range(4):
        photo, box = regions[number % len(regions)]
        start, end = np.reshape(box, (2, 2))
        side = max(*(end - start), SMALLEST_CROP)
        corner = np.clip((start + end - side) / 2, 0, 1 - side)
        (left, top), (right, bottom) = (np.minimum([corner, corner + side], 1) * photo.size).tolist()
        tile = photo.resize((TILE, TILE), Image.Resampling.BICUBIC, box=(left, top, right, bottom))
        sheet.paste(tile, (number % 2 * TILE, number // 2 * TILE))
    return sheet
