"""Maps drawn over photos, for pages and reports alike."""

import base64
import colorsys
import io

import numpy as np
from PIL import Image, ImageColor, ImageFilter

# Okabe and Ito's colours, then Tol's: each pair differs for colour-blind readers too.
CONCEPT_COLOURS = (
    "#E69F00",
    "#56B4E9",
    "#009E73",
    "#CC79A7",
    "#F0E442",
    "#0072B2",
    "#D55E00",
    "#999933",
    "#AA4499",
    "#44AA99",
)
NO_CONCEPT_COLOUR = "#9AA0A6"
REGION_THRESHOLD = 50
THUMBNAIL, OUTLINE_WIDTH = 224, 2
CLOSEST_ZOOM = 0.6
WHOLE = (0.0, 0.0, 1.0, 1.0)


def concept_colour(concept: int) -> str:
    """Beyond the named colours, pale and deep ones alternate, with hues a golden angle apart."""
    if concept < len(CONCEPT_COLOURS):
        return NO_CONCEPT_COLOUR if concept < 0 else CONCEPT_COLOURS[concept]
    step = concept - len(CONCEPT_COLOURS)
    shade = colorsys.hls_to_rgb(step * 0.381966 % 1, *((0.8, 0.95), (0.55, 0.9), (0.33, 0.6))[step % 3])
    return "#" + "".join(f"{round(255 * channel):02X}" for channel in shade)


def fitted_size(photo: Image.Image, side: int = THUMBNAIL) -> tuple[int, int]:
    """The photo's own shape, with this longer side."""
    return max(1, photo.width * side // max(photo.size)), max(1, photo.height * side // max(photo.size))


def spotlight(
    photo: Image.Image,
    heat: np.ndarray,
    colour: str,
    *,
    side: int = THUMBNAIL,
    zoom: bool = False,
    mask: np.ndarray | None = None,
) -> Image.Image:
    """The photo dimmed, but for the outlined region where the uint8 `heat` is high.

    A `mask` is outlined in white.
    """
    box = _around(heat > REGION_THRESHOLD) if zoom else WHOLE
    photo = _part(photo, box, fitted_size(photo, side))
    level = _smoothed(heat, box, photo.size)
    light = np.interp(level, (0.7 * REGION_THRESHOLD, REGION_THRESHOLD), (0, 255)).astype(np.uint8)
    dimmed = Image.blend(photo, photo.convert("L").convert("RGB"), 0.55).point(
        lambda value: int(value * 0.58)
    )
    picture = Image.composite(photo, dimmed, Image.fromarray(light))
    picture.paste(colour, mask=_outline(level > REGION_THRESHOLD))
    if mask is not None:
        inside = _part(Image.fromarray(mask).convert("L"), box, photo.size)
        picture.paste("white", mask=_outline(np.asarray(inside) > 127))
    return picture


def painted(
    photo: Image.Image, regions: list[tuple[np.ndarray, str]], *, side: int = THUMBNAIL
) -> Image.Image:
    """The photo with each bool mask tinted and outlined in its colour."""
    picture = photo.resize(fitted_size(photo, side))
    for mask, colour in regions:
        inside = Image.fromarray(mask).convert("L").resize(picture.size, Image.Resampling.BILINEAR)
        picture.paste(colour, mask=inside.point(lambda value: int(value * 0.3)))
        picture.paste(colour, mask=_outline(np.asarray(inside) > 127))
    return picture


def overlay(
    heats: np.ndarray, colours: list[str], shares: np.ndarray, threshold: int, size: tuple[int, int]
) -> tuple[Image.Image, Image.Image]:
    """Two transparent layers for uint8 `[n, h, w]` heats: the strongest at each pixel, and the outlines.

    Each heat is scaled to its own peak, so those with a small share are faded.
    """
    strengths = np.clip(2 * shares / max(shares.max(), 1e-30), 0.25, 1)
    levels = np.stack([_smoothed(heat, WHOLE, size) for heat in heats])
    strongest, level = levels.argmax(0), levels.max(0)
    alpha = np.where(level > threshold, np.clip(90 + 1.2 * level, 0, 255), 0) * strengths[strongest]
    palette = np.array([ImageColor.getrgb(colour) for colour in colours])
    fill = Image.fromarray(np.dstack([palette[strongest], alpha]).astype(np.uint8))
    lines = Image.new("RGBA", size)
    for number, colour in reversed(list(enumerate(colours))):
        tint = (*ImageColor.getrgb(colour), round(255 * strengths[number]))
        lines.paste(tint, mask=_outline((strongest == number) & (level > threshold)))
    return fill, lines


def glow(heat: np.ndarray, threshold: int) -> Image.Image:
    """A transparent layer: uint8 `heat` above the threshold, in the inferno colours."""
    stops = np.array(
        [ImageColor.getrgb(stop) for stop in ("#420A68", "#932667", "#DD513A", "#FCA50A", "#FCFFA4")]
    )
    levels = np.arange(256)
    table = [np.interp(levels, np.linspace(0, 255, len(stops)), channel) for channel in stops.T]
    table.append(np.where(levels > threshold, np.clip(90 + 2.5 * levels, 0, 255), 0))
    return Image.fromarray(np.stack(table, axis=1).astype(np.uint8)[heat])


def over(photo: Image.Image, signed: np.ndarray, *, side: int = THUMBNAIL) -> Image.Image:
    """A map's positive part, scaled to its peak, over the greyed photo."""
    heat = (signed.clip(min=0) / max(signed.max(), 1e-30) * 255).astype(np.uint8)
    size = fitted_size(photo, side)
    grey = photo.resize(size).convert("L").point(lambda value: int(value * 0.6)).convert("RGBA")
    return Image.alpha_composite(grey, glow(_smoothed(heat, WHOLE, size, blur=0.4), 20)).convert("RGB")


def data_url(picture: Image.Image) -> str:
    kind = "png" if picture.mode == "RGBA" else "jpeg"
    picture.save(content := io.BytesIO(), kind, quality=82, compress_level=1)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def _smoothed(
    heat: np.ndarray, box: tuple[float, ...], size: tuple[int, int], *, blur: float = 1
) -> np.ndarray:
    return np.asarray(
        _part(Image.fromarray(heat), box, size).filter(ImageFilter.GaussianBlur(blur * max(size) / 90))
    )


def _outline(region: np.ndarray) -> Image.Image:
    grown = region.copy()
    for _ in range(OUTLINE_WIDTH):
        padded = np.pad(grown, 1)
        grown = grown | padded[2:, 1:-1] | padded[:-2, 1:-1] | padded[1:-1, 2:] | padded[1:-1, :-2]
    return Image.fromarray(grown & ~region).convert("L").filter(ImageFilter.BoxBlur(0.3))


def _around(region: np.ndarray) -> tuple[float, ...]:
    """A box about the region, as shares of the sides, with enough of the photo left to place it."""
    if not region.any():
        return WHOLE
    places = (np.argwhere(region) / region.shape)[:, ::-1]
    low, high = places.min(0), places.max(0)
    size = min(1.0, max(CLOSEST_ZOOM, 1.5 * (high - low).max()))
    corner = np.clip((low + high - size) / 2, 0, 1 - size)
    return (*corner, *np.minimum(corner + size, 1))


def _part(image: Image.Image, box: tuple[float, ...], size: tuple[int, int]) -> Image.Image:
    x0, y0, x1, y1 = (share * length for share, length in zip(box, image.size * 2, strict=True))
    return image.resize(size, Image.Resampling.BILINEAR, box=(x0, y0, x1, y1))


def detector_heat(distances: np.ndarray, side: int = 56) -> np.ndarray:
    """A detector's signed distances as uint8 heat whose region is where it fires."""
    smooth = np.asarray(
        Image.fromarray(distances.astype(np.float32)).resize((side, side), Image.Resampling.BILINEAR)
    )
    return np.clip(REGION_THRESHOLD + 150 * smooth / max(float(smooth.max()), 1e-12), 0, 255).astype(np.uint8)
