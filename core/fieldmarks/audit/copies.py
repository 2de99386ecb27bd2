"""Whether a region holds the very same pixels in photo after photo, as a stamp does and no living thing."""

from collections.abc import Iterable

import numpy as np

from fieldmarks.audit.regions import heat_at

SIDE, TEMPLATE, REACH = 192, 22, 22  # pixels: of the photos, of a compared patch, and how far it may lie off
TEMPLATES, COMPARED, FEWEST = 5, 14, 4
# A stamp matches in most photos, and a part of an object only in those of the same pose.
OWN_QUANTILE, STRANGERS_QUANTILE = 0.3, 0.8
# Photos of other shapes and sizes stretch one stamp differently.
STRETCHES = ((1, 1), (1.14, 0.88), (0.88, 1.14), (1.15, 1.15), (0.87, 0.87))
FAINTEST = 2.0  # grey levels; a patch with less detail matches anything flat


def detail(pixels: np.ndarray) -> np.ndarray:
    """Without the shading, which any two smooth things share."""
    import cv2

    image = cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    return cv2.GaussianBlur(image, (0, 0), 0.6) - cv2.GaussianBlur(image, (0, 0), 2)


def copy_likeness(
    details: list[np.ndarray], heats: list[np.ndarray], strangers: list[np.ndarray]
) -> tuple[float, float]:
    """The correlation of a region's patches between its photos, and with any place in other classes' photos.

    A plain edge or dot matches everywhere, so it has both high.
    """
    import cv2

    if len(details) < FEWEST:
        return 0.0, 0.0
    centres = [busiest_place(image, heat) for image, heat in zip(details[:COMPARED], heats, strict=False)]
    windows = [
        _around(image, centre, TEMPLATE + 2 * REACH) for image, centre in zip(details, centres, strict=False)
    ]
    found = []
    for number, centre in enumerate(centres[:TEMPLATES]):
        if (patch := _around(details[number], centre, TEMPLATE)).std() >= FAINTEST:
            forms = [cv2.resize(patch, None, fx=x, fy=y) for x, y in STRETCHES]
            found.append(
                (_ranked_match(forms, windows[:number] + windows[number + 1 :], OWN_QUANTILE), forms)
            )
    if len(found) < 2:
        return 0.0, 0.0
    own, forms = sorted(found, key=lambda entry: entry[0])[-2]  # two patches must agree on it
    return own, _ranked_match(forms[:1], strangers, STRANGERS_QUANTILE) if strangers else 0.0


def _ranked_match(forms: list[np.ndarray], images: list[np.ndarray], quantile: float) -> float:
    import cv2

    best = [
        max(cv2.matchTemplate(image, form, cv2.TM_CCOEFF_NORMED).max() for form in forms) for image in images
    ]
    return float(np.quantile(best, quantile))


def busiest_place(image: np.ndarray, heat: np.ndarray) -> tuple[int, int]:
    """Where the region has the most detail."""
    import cv2

    busy = cv2.blur(np.abs(image).sum(2), (TEMPLATE, TEMPLATE))
    return divmod(int((busy * heat_at(heat, busy.shape) ** 2).argmax()), SIDE)


def patch_corner(centre: Iterable[float], side: int) -> list[int]:
    """Top and left of a square around a row and a column, moved inside the photo."""
    return [int(np.clip(place - side // 2, 0, SIDE - side)) for place in centre]


def _around(image: np.ndarray, centre: tuple[int, int], side: int) -> np.ndarray:
    top, left = patch_corner(centre, side)
    return image[top : top + side, left : left + side]
