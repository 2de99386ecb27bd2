"""Whether the files alone, without what they show, tell a class from the others."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from fieldmarks.audit.separation import Separation, association, separation
from fieldmarks.images.decoding import open_image

# The gap between the shares of the class and of the others that have a property. No sound class of the tuning
# half of benchmarks/audit.py reaches it.
LEAST_GAP = 0.55
USUAL_VALUE = 0.15  # the share of a class from which one camera or size counts as one of its own
STANDARD_TABLE_SUM = 3688  # of JPEG's table for brightness at quality 50


@dataclass(frozen=True)
class FileFacts:
    width: int
    height: int
    format: str
    is_grey: bool
    quality: int | None  # of a JPEG
    camera: str


@dataclass(frozen=True)
class Sign:
    name: str
    words: str  # it follows “files that”
    has: np.ndarray  # bool, for each photo
    gap: float
    chance: float


def file_facts(path: Path, size: tuple[int, int]) -> FileFacts:
    with open_image(path) as image:
        tags, tables = Image.Image.getexif(image), getattr(image, "quantization", None)
        camera = " ".join(
            str(tags.get(tag, "")).strip("\0 ") for tag in (ExifTags.Base.Make, ExifTags.Base.Model)
        )
        quality = _quality(100 * sum(next(iter(tables.values()))) / STANDARD_TABLE_SUM) if tables else None
        is_grey = Image.getmodebase(image.mode) == "L"
        return FileFacts(*size, image.format or "", is_grey, quality, camera.strip()[:60])


def _quality(scale: float) -> int:
    """The inverse of libjpeg's scaling of its tables."""
    return max(1, min(100, round(100 - scale / 2 if scale <= 100 else 5000 / scale)))


_VALUES: dict[str, Callable[[FileFacts], str]] = {
    "camera": lambda file: f"come from the camera {file.camera}" if file.camera else "name no camera",
    "format": lambda file: f"are {'grey ' if file.is_grey else 'colour '}{file.format} files",
    "size": lambda file: f"measure {file.width}×{file.height} pixels",
    "quality": lambda file: f"have JPEG quality {file.quality}" if file.quality else "are not JPEG files",
}
_AMOUNTS: dict[str, tuple[Callable[[FileFacts], float], str, str]] = {
    "size": (
        lambda file: file.width * file.height / 1e6,
        "have over {:.2g} megapixels",
        "have under {:.2g} megapixels",
    ),
    "shape": (
        lambda file: file.width / file.height,
        "are over {:.2f} times as wide as high",
        "are under {:.2f} times as wide as high",
    ),
}
TESTS = len(_VALUES) + 2 * len(_AMOUNTS)


class Sources:
    def __init__(self, files: Sequence[FileFacts]) -> None:
        self._values = {name: np.array([value(file) for file in files]) for name, value in _VALUES.items()}
        self._amounts = {name: np.array([*map(amount, files)]) for name, (amount, *_) in _AMOUNTS.items()}

    def telling_sign(self, is_own: np.ndarray) -> Sign | None:
        """The property that sets the class apart best, if any does."""
        best = max(self._signs(is_own), key=lambda sign: round(sign.gap, 2))
        return best if best.gap >= LEAST_GAP else None

    def _signs(self, is_own: np.ndarray) -> Iterator[Sign]:
        for name, values in self._values.items():
            own = Counter(values[is_own].tolist()).most_common(3)
            usual = [
                value
                for value, count in own
                if count / is_own.sum() >= max(USUAL_VALUE, 2 * (values[~is_own] == value).mean())
            ]
            has = np.isin(values, usual)
            gap = float(has[is_own].mean() - has[~is_own].mean())
            yield Sign(name, " or ".join(usual), has, gap, association(has, is_own))
        for name, amounts in self._amounts.items():
            for direction, words in zip((1, -1), _AMOUNTS[name][1:], strict=True):
                found: Separation = separation(direction * amounts, is_own)
                has = direction * amounts > found.cut
                yield Sign(name, words.format(direction * found.cut), has, found.gap, found.chance)
