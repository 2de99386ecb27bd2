"""Pictures of nothing, with the edges, colours and textures that any photo has."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIDE, LEAVES = 256, 500
BLANKS = (0, 128, 255)


def pictures_of_nothing(count: int) -> list[Image.Image]:
    """Blank ones, then “dead leaves”: shapes of all sizes that cover each other. The same on every call."""
    blanks = [Image.new("RGB", (SIDE, SIDE), (level,) * 3) for level in BLANKS]
    return blanks + [_dead_leaves(np.random.default_rng(seed)) for seed in range(count - len(blanks))]


def _dead_leaves(random: np.random.Generator) -> Image.Image:
    tint, colourful = random.normal(0, 15, 3), random.uniform(5, 45)
    picture = Image.new("RGB", (SIDE, SIDE), "grey")
    draw = ImageDraw.Draw(picture)
    # Sizes follow a power law, as those of the things in a photo do. The small ones lie on top.
    for size in np.sort(random.uniform(2, 5) / np.sqrt(random.random(LEAVES)) ** random.uniform(1, 2.2))[
        ::-1
    ].clip(max=SIDE):
        centre = random.uniform(0, SIDE, 2)
        colour = tuple(
            (random.uniform(15, 240) + tint + random.normal(0, colourful, 3)).clip(0, 255).astype(int)
        )
        reach = size * random.uniform(0.15, 1.5, 2)
        if (kind := random.integers(3)) == 2:
            draw.polygon((centre + size * random.normal(size=(4, 2))).ravel().tolist(), colour)
        else:
            (draw.ellipse, draw.rectangle)[kind]([*(centre - reach), *(centre + reach)], colour)
    soft = np.asarray(
        picture.filter(ImageFilter.GaussianBlur(float(random.choice([0.5, 0.8, 1.2, 2, 4])))), np.float32
    )
    grain = random.normal(0, random.uniform(0, 8), (SIDE, SIDE, 1))
    return Image.fromarray((soft + grain).clip(0, 255).astype(np.uint8))
