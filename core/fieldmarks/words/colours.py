"""A region's colours by name, from its pixels. The encoder gives each part its subject's colour."""

import numpy as np
from PIL import Image

COLOURS = ("black", "white", "grey", "brown", "red", "orange", "yellow", "green", "blue", "purple", "pink")
# Other words, and names that people also give to the next hue.
COLOUR_WORDS = {name: [name] for name in COLOURS} | {
    "red": ["red", "pink"],
    "pink": ["pink", "red", "purple"],
    "crimson": ["red"],
    "scarlet": ["red"],
    "rufous": ["brown", "orange"],
    "chestnut": ["brown", "red"],
    "golden": ["yellow", "orange"],
    "violet": ["purple"],
    "gray": ["grey"],
    "dark": ["black", "brown"],
    "pale": ["white", "grey"],
}
SIDE = 112


def colour_shares(photo: Image.Image, heat: np.ndarray) -> np.ndarray:
    """`[COLOURS]`, of the pixels under the heat."""
    hsv = np.asarray(photo.resize((SIDE, SIDE), Image.Resampling.NEAREST).convert("HSV")) / 255
    hue, saturation, value = 360 * hsv[..., 0], hsv[..., 1], hsv[..., 2]
    is_pale, is_warm = saturation < 0.2, (hue >= 14) & (hue < 48)
    rules = [
        value < 0.2,
        is_pale & (value > 0.7),
        is_pale,
        is_warm & ((value < 0.6) | (saturation < 0.35)),
        (hue < 14) | (hue >= 342),
        *(hue < end for end in (40, 68, 180, 260, 305, 342)),
    ]
    weights = np.asarray(Image.fromarray(heat).resize((SIDE, SIDE), Image.Resampling.BILINEAR), float) ** 2
    shares = np.bincount(np.select(rules, range(len(COLOURS))).ravel(), weights.ravel(), len(COLOURS))
    return shares / max(shares.sum(), 1e-12)
