"""Where a concept lies in the frame, and how two concepts' places compare."""

import numpy as np

from fieldmarks.concepts.embedding import unit

SAME_PLACE = 0.06  # of the side
EDGE, CORNER = 0.08, 0.16  # narrow, since in a tight crop the object's own parts come close to the edge


def centres(sketches: np.ndarray) -> np.ndarray:
    """`[n, side, side]` → `[n, 2]`, from 0 to 1."""
    energy = sketches.astype(float) ** 2
    steps = (np.arange(sketches.shape[1]) + 0.5) / sketches.shape[1]
    return (
        np.stack([energy.sum(2) @ steps, energy.sum(1) @ steps], 1)
        / energy.sum((1, 2)).clip(min=1e-12)[:, None]
    )


def fixed_share(sketches: np.ndarray) -> float:
    """The largest share of the other images in which the concept is at one image's place."""
    places = centres(sketches[:500])
    near = np.linalg.norm(places[:, None] - places, axis=2) < SAME_PLACE
    return float((near.sum(1).max() - 1) / max(1, len(places) - 1))


def border_share(sketches: np.ndarray) -> float:
    """The share of the images in which the concept is at an edge or in a corner."""
    margins = 0.5 - abs(centres(sketches) - 0.5)
    return float(((margins.min(1) < EDGE) | (margins.max(1) < CORNER)).mean())


def agreement(these: dict[str, np.ndarray], those: dict[str, np.ndarray], files: list[str]) -> float:
    """The mean cosine of two concepts' sketches over those of `files` that have the first one."""
    cosines = [
        float(unit(these[file].ravel() * 1.0) @ unit(those[file].ravel() * 1.0)) if file in those else 0.0
        for file in files
        if file in these
    ]
    return float(np.mean(cosines)) if cosines else 0.0
