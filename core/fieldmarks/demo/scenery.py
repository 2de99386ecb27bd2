"""What surrounds the bird: a soft backdrop and a perch. Neither knows the species."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from fieldmarks.demo.canvas import SIZE, Canvas, Colour, colour, mix
from fieldmarks.demo.shapes import CIRCLE, LEAF, Points, along, stroke, turn

# A shape, its colour and its opacity.
Wash = tuple[Points, Colour, float]

_WHITE = colour("#fffdf6")
_LIGHTS = [  # top of the sky, horizon, vegetation
    tuple(map(colour, codes))
    for codes in [
        ("#8fc1e0", "#d9ebea", "#5c9180"),  # noon
        ("#a9cba4", "#dfe6b8", "#54875c"),  # under leaves
        ("#8f8fbf", "#f5c0a0", "#6c6790"),  # dusk
        ("#e9b9a8", "#f6dfba", "#9a8b66"),  # dawn
        ("#9db8bd", "#d5e0d6", "#5f8583"),  # mist
        ("#dcbf8c", "#ecdcb0", "#a47a48"),  # autumn
        ("#4f7f78", "#a5c4a0", "#376353"),  # deep wood
    ]
]


def _anywhere(rng: np.random.Generator) -> complex:
    return complex(*rng.uniform(0, SIZE, 2))


def _clouds(rng: np.random.Generator, green: Colour) -> Iterator[Wash]:
    for _ in range(3):
        centre, size = _anywhere(rng) - 30j, rng.uniform(14, 24)
        puffs = [(-1.5, 0.75), (-0.5, 1.3), (0.8, 1.0), (1.8, 0.55)]
        x = np.linspace(-2.25, 2.35, 48)
        top = np.max([np.sqrt((radius**2 - (x - at) ** 2).clip(0)) for at, radius in puffs], axis=0)
        yield centre + size * (x - 1j * top), _WHITE, 0.5
    yield from _ridges(rng, green, heights=(215, 235))


def _ridges(rng: np.random.Generator, green: Colour, *, heights: tuple[int, ...]) -> Iterator[Wash]:
    x = np.linspace(0, SIZE, 40)
    for height in heights:
        y = height + sum(rise * np.sin(x / run + rng.uniform(0, 7)) for rise, run in ((13, 55), (4, 21)))
        yield np.append(x + 1j * y, [SIZE + SIZE * 1j, SIZE * 1j]), green, 0.26


def _hills(rng: np.random.Generator, green: Colour) -> Iterator[Wash]:
    sun = complex(rng.uniform(30, SIZE - 30), rng.uniform(35, 100))
    for radius, opacity in ((46, 0.12), (34, 0.16), (23, 0.6)):
        yield sun + radius * CIRCLE, _WHITE, opacity
    yield from _ridges(rng, green, heights=(150, 185, 220))


def _reeds(rng: np.random.Generator, green: Colour) -> Iterator[Wash]:
    wind = rng.uniform(-30, 30)
    for x in np.linspace(0, SIZE, 16) + rng.normal(0, 8, 16):
        foot, opacity = x + SIZE * 1j, rng.uniform(0.18, 0.45)
        top = complex(x + wind + rng.normal(0, 14), rng.uniform(30, 170))
        bend = complex(x, top.imag + 60)
        yield stroke((foot, bend, top), widths=(5, 1.5)), green, opacity
        yield along(LEAF, top, top + 36 * (top - bend) / abs(top - bend), width=9), green, opacity
        yield stroke((foot, foot - 70j, foot + rng.normal(0, 35) - 105j), widths=(8, 0)), green, opacity


def _foliage(rng: np.random.Generator, green: Colour) -> Iterator[Wash]:
    for _ in range(7):
        yield _anywhere(rng) + rng.uniform(8, 24) * CIRCLE, _WHITE, rng.uniform(0.1, 0.25)
    for angle in np.arange(0, 360, 72) + rng.uniform(0, 72, 5):
        root = SIZE / 2 * (1 + 1j) + 175 * turn(angle)
        shoot, opacity = -rng.uniform(90, 130) * turn(angle + rng.uniform(-35, 35)), rng.uniform(0.2, 0.42)
        yield stroke((root, root + shoot / 2, root + shoot), widths=(3, 1)), green, opacity
        for at, lean in ((0.3, 50), (0.42, -50), (0.6, 45), (0.74, -45), (0.86, 40), (1, -5)):
            stalk = root + at * shoot
            yield along(LEAF, stalk, stalk + 0.38 * shoot * turn(lean), width=19), green, opacity


def _trunks(rng: np.random.Generator, green: Colour) -> Iterator[Wash]:
    for x in np.linspace(0, SIZE, 6) + rng.normal(0, 14, 6):
        width, opacity = rng.uniform(8, 22), rng.uniform(0.14, 0.34)
        fork = complex(x, rng.uniform(80, 170))
        yield (
            stroke((x + 270j, fork, x + rng.normal(0, 12) - 10j), widths=(width, 0.6 * width)),
            green,
            opacity,
        )
        side = rng.choice([-1, 1])
        start = fork + side * 0.4 * width
        yield stroke((start, start + side * 26 - 25j, start + side * 36 - 90j), widths=(5, 1)), green, opacity
    yield from _ridges(rng, green, heights=(232,))


_MOTIFS = (_clouds, _hills, _reeds, _foliage, _foliage, _trunks)


def draw_scenery(rng: np.random.Generator, canvas: Canvas, *, foothold: complex) -> Image.Image:
    """Paint a branch through `foothold` on the canvas, and return the RGB backdrop that goes behind it."""
    top, horizon, green = _LIGHTS[rng.integers(len(_LIGHTS))] + rng.normal(0, 5, (3, 3))
    sky = np.linspace(top, horizon, SIZE).clip(0, 255).astype(np.uint8)[:, None]
    backdrop = Image.fromarray(sky).resize((SIZE, SIZE), Image.Resampling.NEAREST)
    draw = ImageDraw.Draw(backdrop, "RGBA")
    for shape, rgb, opacity in _MOTIFS[rng.integers(len(_MOTIFS))](rng, green):
        draw.polygon(shape.view(float).tolist(), (*map(int, rgb), int(255 * opacity)))
    _paint_branch(rng, canvas, foothold, green)
    return backdrop.filter(ImageFilter.BoxBlur(1.2))


def _paint_branch(rng: np.random.Generator, canvas: Canvas, foothold: complex, green: Colour) -> None:
    bark = mix(colour("#5b4336"), colour("#86705c"), rng.random())
    leaf = mix(green, colour("#4f7d45"), 0.55)
    heading, sag = rng.choice([-1, 1]) * turn(rng.uniform(-9, 9)), 1j * rng.uniform(-26, 26)
    curve = (foothold - 200 * heading + sag, foothold - sag, foothold + 200 * heading + sag)
    blossoming = rng.random() < 0.3
    for at in np.array([-0.55, -0.32, 0.3, 0.48]) + rng.normal(0, 0.04, 4):
        root = foothold + 200 * at * heading + sag * at**2
        twig = rng.uniform(18, 32) * heading * turn(rng.choice([-1, 1]) * rng.uniform(30, 60))
        canvas.fill(stroke((root, root + 10 * heading, root + twig), widths=(4, 1.5)), bark)
        for lean, light in ((-48, 0.0), (52, 0.1), (0, 0.22)):
            stalk = root + twig * (0.75 if lean else 1)
            tip = stalk + rng.uniform(20, 28) * twig / abs(twig) * turn(lean)
            canvas.fill(along(LEAF, stalk, tip, width=11), mix(leaf, _WHITE, light))
            canvas.fill(along(LEAF, stalk, 0.2 * stalk + 0.8 * tip, width=1), mix(leaf, _WHITE, light + 0.25))
        if blossoming:
            for angle in range(0, 360, 72):
                canvas.fill(root + twig + 4.6 * turn(angle) + 3.6 * CIRCLE, colour("#fbe3e2"))
            canvas.fill(root + twig + 2 * CIRCLE, colour("#d58f94"))
    canvas.fill(stroke(curve, widths=(14, 5)), bark)
    canvas.fill(stroke(curve, widths=(4, 1)) - 2j, mix(bark, _WHITE, 0.16))
