"""Cues in the whole image: how each is measured, and how it is given to another photo."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
from PIL import Image, ImageEnhance, ImageFilter

BRIGHTEST = 99.5  # the percentile that stands for a photo's white
RIM = 0.12  # of the side
WIDEST_FRAME, FRAME_TOLERANCE = 0.25, 10
GREY = np.array([0.3, 0.59, 0.11], "f")


@dataclass(frozen=True)
class Style:
    """`change(photo, strength)` raises its measure. A strength below 0 does the opposite, as a control."""

    words: str  # it follows “photos that”
    change: Callable[[Image.Image, float], Image.Image]
    of_the_file: bool = False  # it is applied before the photo is resized
    may_be_the_object: bool = False  # an object that fills the photo could have this colour by nature
    gauge: Callable[[np.ndarray], float] | None = None  # tells its strength, if its measure only detects it


def _gains(*logs: float) -> Callable[[Image.Image, float], Image.Image]:
    def change(photo: Image.Image, strength: float) -> Image.Image:
        gains = np.exp(strength * np.array(logs))
        return photo.point(np.outer(gains, np.arange(256)).round().clip(0, 255).ravel().tolist())

    return change


def _veil(hue: np.ndarray) -> Callable[[Image.Image, float], Image.Image]:
    """Unlike a cast, it colours the shadows too, as a filter, a haze or an old print does."""

    def change(photo: Image.Image, strength: float) -> Image.Image:
        cover, colour = 0.8 * abs(strength), tuple((150 + 120 * hue).round().astype(int).tolist())
        share = cover if strength > 0 else -cover / (1 - cover)  # the second undoes the first
        return Image.blend(photo, Image.new("RGB", photo.size, colour), share)

    return change


def _blurred(photo: Image.Image, strength: float) -> Image.Image:
    radius = abs(strength) * max(photo.size) / 45
    return photo.filter(
        ImageFilter.GaussianBlur(radius) if strength > 0 else ImageFilter.UnsharpMask(radius, 80)
    )


def _edge_width(pixels: np.ndarray) -> float:
    """By how little more blur softens the steepest edges. Fine detail can't tell a strong blur's size."""
    grey = pixels.astype(np.float32) @ GREY
    fine, coarse = (
        np.percentile(scipy.ndimage.gaussian_gradient_magnitude(grey, width), 99) for width in (1, 3)
    )
    return float((coarse + 1e-3) / (fine + 1e-3))


def _noisy(photo: Image.Image, strength: float) -> Image.Image:
    if strength < 0:
        return photo.filter(ImageFilter.MedianFilter(3))
    pixels = np.asarray(photo)
    noise = np.random.default_rng(int(pixels.sum())).normal(0, 45 * strength, (*pixels.shape[:2], 1))
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


def compressed(photo: Image.Image, quality: int) -> Image.Image:
    photo.save(saved := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(saved).convert("RGB")


def _faded(photo: Image.Image, strength: float) -> Image.Image:
    return Image.blend(photo, Image.new("RGB", photo.size, (170,) * 3), 0.8 * strength)


# Each colour's share in red, green and blue, as a direction of unit length among the logs of their gains.
_CASTS = {
    name: np.cos(np.radians(30 * step) - np.radians([0, 120, 240])) / 1.5**0.5
    for step, name in enumerate(
        "red orange yellow lime green sea-green cyan sky-blue blue violet magenta pink".split()  # noqa: SIM905
    )
}
STYLES = {
    **{
        f"{name} {kind}": Style(
            f"have {'an' if name == 'orange' else 'a'} {name} {words}", change(hue), may_be_the_object=True
        )
        for kind, words, change in (
            ("cast", "colour cast", lambda logs: _gains(*logs)),
            ("tint", "tint", _veil),
        )
        for name, hue in _CASTS.items()
    },
    "dark": Style("are dark", _gains(-1.6, -1.6, -1.6)),
    "bright": Style("are bright", _gains(1, 1, 1)),
    "faded": Style("have little contrast", _faded),
    "grey": Style(
        "have little colour",
        lambda photo, strength: ImageEnhance.Color(photo).enhance(1 - strength),
        may_be_the_object=True,
    ),
    "blur": Style("are blurred", _blurred, gauge=_edge_width),
    "noise": Style("are noisy", _noisy),
    "compression": Style(
        "are heavily compressed",
        lambda photo, strength: compressed(photo, round(60 ** (1 - 0.65 * strength)) if strength > 0 else 95),
        of_the_file=True,
    ),
}
FRAME = "frame"
MEASURES = [*STYLES, FRAME]
STRENGTHS = np.arange(1, 21) / 20


def neighbours(name: str) -> list[str]:
    """With the colours next to it, since a channel that clips at white hides part of a colour's direction."""
    colours = [f"{colour} {family(name)}" for colour in _CASTS]
    if name not in colours:
        return [name]
    return [colours[(colours.index(name) + step) % len(colours)] for step in (0, -1, 1)]


def family(name: str) -> str:
    """Of the styles in one, a class is tested for only the clearest."""
    return name.split()[-1]


def measures(pixels: np.ndarray, blockiness: float) -> np.ndarray:
    """`MEASURES` of a photo, from the model's uint8 view of it and the `blockiness` of the whole of it."""
    import cv2

    sample, grey = (
        pixels[::2, ::2].reshape(-1, 3),
        pixels.astype(np.float32) @ GREY,
    )
    black, brightest = np.percentile(sample, [100 - BRIGHTEST, BRIGHTEST], axis=0)
    white = np.log(brightest + 4)
    darkest, dim = np.percentile(grey[::2, ::2], [100 - BRIGHTEST, 30])
    fine, coarse = (cv2.GaussianBlur(grey, (0, 0), width) for width in (0.8, 2.5))
    detail, shapes = np.abs(grey - fine), np.abs(fine - coarse)
    sharpness = (np.percentile(detail, 99) + 0.3) / (np.percentile(shapes, 99) + 0.3)
    # Noise shows even in the calmest parts, unless they are clipped to black or white.
    calm = cv2.blur(detail, (7, 7))[(coarse > 25) & (coarse < 230)]
    found = [
        *(white @ logs for logs in _CASTS.values()),
        *(black @ hue for hue in _CASTS.values()),
        -white.max(),
        np.log(dim + 8),
        darkest,
        -np.log(np.percentile(np.ptp(sample, axis=1), 99) + 4),
        -np.log(sharpness),
        np.log(np.percentile(calm, 5) + 0.3) if calm.size else 0,
        blockiness,
        min(frame(pixels)[1], 40),
    ]
    return np.array(found, np.float32)


def tint_at_the_rim(pixels: np.ndarray, name: str) -> float:
    """The usual colour there. A tint's measure goes by the darkest pixels, which may be the object's own."""
    height, width = (max(1, round(RIM * side)) for side in pixels.shape[:2])
    (is_rim := np.ones(pixels.shape[:2], bool))[height:-height, width:-width] = False
    return float(np.median(pixels[is_rim], 0) @ _CASTS[name.split()[0]])


def frame(pixels: np.ndarray) -> tuple[np.ndarray, float]:
    """Where plain bands lie along two opposite sides or all four, and how sharply they end."""
    mask, steps = np.zeros(pixels.shape[:2], bool), []
    for turn in range(4):
        rows = np.rot90(pixels, turn)
        rows = rows[: max(4, round(WIDEST_FRAME * len(rows))), ::3].astype(np.int16)
        apart = np.abs(rows - np.median(rows[0], 0)).max(2)
        depth = int(np.append((apart > FRAME_TOLERANCE).mean(1) > 0.2, True).argmax())
        # A plain sky gives way bit by bit, and a frame along its whole length at once.
        steps.append(float(np.percentile(apart[depth + 1], 35)) if 0 < depth < len(rows) - 1 else 0.0)
        np.rot90(mask, turn)[: depth + 1] |= steps[-1] > FRAME_TOLERANCE
    return mask, max(min(steps[0], steps[2]), min(steps[1], steps[3]))
