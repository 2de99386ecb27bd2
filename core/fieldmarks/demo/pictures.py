"""A finished picture with its masks, and the watermark that can be stamped on it."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from fieldmarks.demo.bird import BODY, WING, Bird
from fieldmarks.demo.canvas import SIZE, Canvas, Mask, colour
from fieldmarks.demo.scenery import draw_scenery
from fieldmarks.demo.shapes import CIRCLE, spline
from fieldmarks.demo.species import BIRD, MARKS, PARTS, WATERMARK, WING_BAR


@dataclass(frozen=True)
class Picture:
    """An RGB image of 256×256 pixels, and by name a 256×256 mask of the visible pixels of each feature."""

    image: Image.Image
    masks: dict[str, Mask]


def draw_picture(marks: Collection[str], *, seed: int) -> Picture:
    """Draw a bird with the given marks. The seed alone decides its pose, plumage and surroundings."""
    rng = np.random.default_rng(seed)
    canvas = Canvas()
    bird = Bird(rng)
    backdrop = draw_scenery(rng, canvas, foothold=bird.foothold)
    bird.paint(canvas, marks)
    features = {name: [name] for name in (*marks, *PARTS)}
    masks = canvas.masks(features | {BIRD: [BODY, WING, *MARKS, *PARTS], WING: [WING, WING_BAR]})
    wing = masks.pop(WING)
    return Picture(_shade(canvas.over(backdrop), masks[BIRD], wing), masks)


def stamp(picture: Picture, *, seed: int) -> Picture:
    """Add a photographer's watermark, a camera in a seal, near the lower right corner."""
    centre = complex(*(SIZE - 31 + np.random.default_rng(seed).uniform(-3, 3, 2)))
    plum, white = colour("#7a2a6e"), colour("#fff8fb")
    camera = (-11 - 6j, -6 - 6j, -4 - 10j, 4 - 10j, 6 - 6j, 11 - 6j, 11 + 9j, -11 + 9j)
    canvas = Canvas()
    for shape, rgb in (
        (23 * CIRCLE, plum),
        (20.5 * CIRCLE, white),
        (18.7 * CIRCLE, plum),
        (spline(*np.repeat(camera, 2)), white),
        (5.6 * CIRCLE + 1j, plum),
        (3 * CIRCLE + 1j, white),
    ):
        canvas.fill(centre + shape, rgb, WATERMARK)
    covered = canvas.masks({WATERMARK: [WATERMARK]})[WATERMARK]
    masks = {name: mask & ~covered for name, mask in picture.masks.items()}
    return Picture(canvas.over(picture.image), masks | {WATERMARK: covered})


def _shade(image: Image.Image, bird: Mask, wing: Mask) -> Image.Image:
    """Round the flat colours: light from above, and the wing's shadow on the flank."""

    def blurred(mask: Mask, radius: float) -> np.ndarray:
        small = Image.fromarray(mask * np.uint8(255)).reduce(4).filter(ImageFilter.GaussianBlur(radius / 4))
        return np.asarray(small.resize(image.size, Image.Resampling.BILINEAR), dtype=np.float32) / 255

    height = blurred(bird, 10)
    light = 32 * (np.roll(height, -7, axis=0) - np.roll(height, 7, axis=0)).clip(max=0.3)
    light -= 50 * np.roll(blurred(wing, 2.5), 3, axis=0) * ~wing
    lighting = Image.fromarray((128 + light * bird).astype(np.uint8)).convert("RGB")
    return ImageChops.add(image, lighting, offset=-128)
