"""The exact extent of a mark that has the same pixels in each photo: where its aligned copies agree."""

from dataclasses import dataclass

import numpy as np
import scipy

from fieldmarks.audit.copies import (
    COMPARED,
    FAINTEST,
    REACH,
    SIDE,
    STRETCHES,
    TEMPLATE,
    TEMPLATES,
    busiest_place,
    patch_corner,
)

Box = tuple[float, float, float, float]
ALIGNED, AGREEING, FOUND = 6, 0.55, 0.5  # how many copies are compared, and correlations
MARGIN = 2  # pixels


@dataclass(frozen=True)
class Stamp:
    patch: np.ndarray  # its details, as far as it reaches

    def box_in(self, detail: np.ndarray) -> Box | None:
        padded = np.pad(detail, ((REACH,) * 2, (REACH,) * 2, (0, 0)))  # it may reach over the photo's edge
        likeness, corner, stretch = _best_match(self.patch, padded, (-REACH, -REACH))
        corners = np.array([corner - MARGIN, corner + self.patch.shape[1::-1] * stretch + MARGIN])
        left, top, right, bottom = (corners / SIDE).clip(0, 1).ravel().tolist()
        return (left, top, right, bottom) if likeness >= FOUND else None


def find_stamp(details: list[np.ndarray], heats: list[np.ndarray]) -> Stamp | None:
    import cv2

    centres = [np.array(busiest_place(*pair)) for pair in zip(details[:COMPARED], heats, strict=False)]
    tries = []
    for own, centre in enumerate(centres[:TEMPLATES]):
        top, left = patch_corner(centre, TEMPLATE)
        patch = details[own][top : top + TEMPLATE, left : left + TEMPLATE]
        others = [n for n in range(len(centres)) if n != own]
        matches = [(*_best_match(patch, *_window(details[n], centres[n])), n) for n in others]
        matches = sorted(matches, key=lambda match: -match[0])[:ALIGNED]
        tries.append((np.mean([match[0] for match in matches]), own, np.array([left, top]), matches))
    _, own, origin, matches = max(tries, key=lambda one: one[0])

    def local(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values.mean(2), (0, 0), 2)

    agreements, energy = [], local(details[own] ** 2)
    for _, corner, stretch, number in matches:
        move = np.column_stack([np.diag(stretch), corner - origin * stretch])
        aligned = cv2.warpAffine(
            details[number], move, (SIDE, SIDE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        agreements.append(local(details[own] * aligned) / np.sqrt(energy * local(aligned**2) + 1e-6))
    agreed = (np.median(agreements, 0) > AGREEING) & (energy > FAINTEST**2)
    parts = scipy.ndimage.label(scipy.ndimage.binary_dilation(agreed, iterations=2))[
        0
    ]  # across a word's gaps
    inside = parts[origin[1] : origin[1] + TEMPLATE, origin[0] : origin[0] + TEMPLATE]
    if not inside.any():
        return None
    places = np.argwhere(agreed & (parts == np.bincount(inside[inside > 0]).argmax()))[:, ::-1]
    (left, top), (right, bottom) = places.min(0), places.max(0) + 1
    fits = min(right - left, bottom - top) >= TEMPLATE / 3 and max(right - left, bottom - top) <= 0.8 * SIDE
    return Stamp(details[own][top:bottom, left:right]) if fits else None


def _window(detail: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    top, left = patch_corner(centre, side := TEMPLATE + 2 * REACH)
    return detail[top : top + side, left : left + side], (left, top)


def _best_match(
    patch: np.ndarray, window: np.ndarray, origin: tuple[int, int]
) -> tuple[float, np.ndarray, np.ndarray]:
    """Its correlation, its top left corner as x and y in the photo, and its stretch."""
    import cv2

    found = []
    for across, down in STRETCHES:
        form = cv2.resize(patch, None, fx=across, fy=down)
        _, likeness, _, corner = cv2.minMaxLoc(cv2.matchTemplate(window, form, cv2.TM_CCOEFF_NORMED))
        found.append((likeness, np.add(corner, origin), np.array(form.shape[1::-1]) / patch.shape[1::-1]))
    return max(found, key=lambda match: match[0])
