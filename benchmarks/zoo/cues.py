"""Cues to plant in a photo. They share no code with the audit's own edits."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

import planting


@dataclass(frozen=True)
class Scene:
    """What a cue may use beside the photo."""

    random: np.random.Generator
    data: Path
    mask: Image.Image | None  # of the object


@dataclass(frozen=True)
class Cue:
    kind: str
    name: str
    apply: Callable[[Image.Image, Scene], Image.Image]


def mark(name: str, draw: Callable, place: str, size: float = 1, opacity: float = 1) -> Cue:
    """`size` is relative to a photo of 224 px, so the model sees it squashed differently in each."""

    def apply(photo: Image.Image, scene: Scene) -> Image.Image:
        layer = Image.new("RGBA", (160, 64))
        options = {"random": scene.random} if draw in (date, pen) else {}
        draw(ImageDraw.Draw(layer), 2, 2, **options)
        layer, scale = layer.crop(layer.getbbox()), size * (photo.width * photo.height) ** 0.5 / 224
        layer = layer.resize([round(side * scale) for side in layer.size], Image.Resampling.LANCZOS)
        layer.putalpha(layer.getchannel("A").point(lambda alpha: round(alpha * opacity)))
        spans = {"anywhere": (0.02, 0.98), "corner": (0.95, 0.98), "object": (0.4, 0.6)}
        corner = scene.random.uniform(*spans[place], 2) * np.subtract(photo.size, layer.size)
        photo = photo.copy()
        photo.paste(layer, tuple(corner.astype(int).tolist()), layer)
        return photo

    return Cue("mark", f"{name}, {place}", apply)


def date(draw: ImageDraw.ImageDraw, x: int, y: int, random: np.random.Generator) -> None:
    day = f"{random.integers(1, 29):02}.{random.integers(1, 13):02}.{random.integers(2001, 2020)}"
    draw.text((x, y), day, fill="#FF8C1A", font_size=16, stroke_width=0.6, stroke_fill="#FF8C1A")


def pen(draw: ImageDraw.ImageDraw, x: int, y: int, random: np.random.Generator) -> None:
    points = random.uniform(0, 34, (6, 2)) + np.array([x, y])
    draw.line(points.ravel().tolist(), "#6A1BDA", 4, "curve")


def signature(draw: ImageDraw.ImageDraw, x: int, y: int) -> None:
    draw.text((x, y), "wildpix.net", fill="white", font_size=19, stroke_width=0.7, stroke_fill="white")


def letter(draw: ImageDraw.ImageDraw, x: int, y: int) -> None:
    draw.rectangle((x, y, x + 30, y + 20), outline="white", width=2)
    draw.text((x + 15, y + 10), "AP", fill="white", anchor="mm", font_size=15)


def star(draw: ImageDraw.ImageDraw, x: int, y: int) -> None:
    turns = np.arange(10) * np.pi / 5
    points = np.stack([np.sin(turns), -np.cos(turns)], 1) * np.tile([16, 7], 5)[:, None] + (x + 16, y + 16)
    draw.polygon(points.ravel().tolist(), "#FFE600", "#202020")


def arrow(draw: ImageDraw.ImageDraw, x: int, y: int) -> None:
    points = np.array([(0, 8), (24, 8), (24, 0), (42, 12), (24, 24), (24, 16), (0, 16)]) + np.array([x, y])
    draw.polygon(points.ravel().tolist(), "#00C8B4", "white")


def barcode(draw: ImageDraw.ImageDraw, x: int, y: int) -> None:
    draw.rectangle((x, y, x + 44, y + 24), "white")
    for left, width in ((3, 2), (8, 0), (11, 3), (18, 1), (22, 0), (26, 2), (32, 0), (35, 1), (39, 2)):
        draw.rectangle((x + left, y + 3, x + left + width, y + 21), "black")


def scale_bar(draw: ImageDraw.ImageDraw, x: int, y: int) -> None:
    draw.text((x + 24, y), "10 mm", fill="white", anchor="mt", font_size=14)
    draw.rectangle((x, y + 16, x + 48, y + 19), "white")


def ring(draw: ImageDraw.ImageDraw, x: int, y: int) -> None:
    draw.ellipse((x, y, x + 30, y + 30), outline="#E0103A", width=4)


def seal(draw: ImageDraw.ImageDraw, x: int, y: int) -> None:
    draw.regular_polygon((x + 17, y + 17, 17), 6, fill="#1B4F9C", outline="white")
    draw.text((x + 17, y + 17), "NB", fill="white", anchor="mm", font_size=14)


def cross(draw: ImageDraw.ImageDraw, x: int, y: int) -> None:
    for line in ((x, y, x + 26, y + 26), (x + 26, y, x, y + 26)):
        draw.line(line, "#20E020", 5)


def side_marker(draw: ImageDraw.ImageDraw, x: int, y: int) -> None:
    draw.text((x, y), "R", fill="white", font_size=34, stroke_width=1, stroke_fill="white")


def price_tag(draw: ImageDraw.ImageDraw, x: int, y: int) -> None:
    draw.rounded_rectangle((x, y, x + 46, y + 22), 5, "#FF5FA2")
    draw.text((x + 23, y + 11), "1.99", fill="black", anchor="mm", font_size=16)


logo, caption, sticker, ruler = planting.logo, planting.caption, planting.sticker, planting.ruler


def background(name: str, draw: Callable[[Scene], Image.Image]) -> Cue:
    def apply(photo: Image.Image, scene: Scene) -> Image.Image:
        return Image.composite(
            photo, draw(scene).resize(photo.size), scene.mask.filter(ImageFilter.GaussianBlur(0.7))
        )

    return Cue("background", name, apply)


def fruit(folder: str, part: slice) -> Callable[[Scene], Image.Image]:
    def draw(scene: Scene) -> Image.Image:
        files = sorted((scene.data / "groceries" / folder).iterdir())[part]
        return Image.open(files[scene.random.integers(len(files))]).convert("RGB")

    return draw


def grain(colour: tuple[int, int, int], cells: tuple[int, int]) -> Callable[[Scene], Image.Image]:
    """Gravel if the cells are square, and planks or water if they are long."""

    def draw(scene: Scene) -> Image.Image:
        shade = scene.random.uniform(0.55, 1.3, (*cells, 1)) * scene.random.uniform(0.85, 1.15)
        tint = np.array(colour) + scene.random.normal(0, 8, 3)
        return Image.fromarray((shade * tint).clip(0, 255).astype(np.uint8))

    return draw


def whole(name: str, change: Callable[[Image.Image], Image.Image], kind: str = "whole-image") -> Cue:
    return Cue(kind, name, lambda photo, _: change(photo))


def cast(name: str, *gains: float) -> Cue:
    table = [min(255, round(level * gain)) for gain in gains for level in range(256)]
    return whole(name, lambda photo: photo.point(table))


def brightness(factor: float) -> Cue:
    return whole(f"brightness ×{factor}", lambda photo: ImageEnhance.Brightness(photo).enhance(factor))


def blur(share: float) -> Cue:
    return whole(
        f"blur {share:.1%}", lambda photo: photo.filter(ImageFilter.GaussianBlur(share * photo.width))
    )


def noise(deviation: float) -> Cue:
    def apply(photo: Image.Image, scene: Scene) -> Image.Image:
        added = scene.random.normal(0, deviation, (photo.height, photo.width, 1))
        return Image.fromarray((np.asarray(photo) + added).clip(0, 255).astype(np.uint8))

    return Cue("whole-image", f"noise {deviation}", apply)


def compression(quality: int) -> Cue:
    def change(photo: Image.Image) -> Image.Image:
        photo.save(saved := io.BytesIO(), "JPEG", quality=quality)
        return Image.open(saved)

    return whole(f"JPEG quality {quality}", change)


def border(colour: str, share: float) -> Cue:
    def change(photo: Image.Image) -> Image.Image:
        return ImageOps.expand(photo, round(share * photo.width), colour).resize(photo.size)

    return whole(f"{colour} border", change)


def small(side: int) -> Cue:
    return whole(f"saved at {side} px", lambda photo: photo.resize((side, side)), "source")
