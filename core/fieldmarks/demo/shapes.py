"""Plane geometry. A point is a complex number, x + yj with y downwards, so a product turns and scales."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.complex128]

CIRCLE: Points = np.exp(np.linspace(0, 2j * np.pi, 40, endpoint=False))


def turn(degrees: float) -> complex:
    """The factor that turns a shape clockwise about the origin."""
    return complex(np.exp(1j * np.radians(degrees)))


@cache
def _spline_weights(count: int) -> NDArray[np.float64]:
    t = np.linspace(0, 1, 5, endpoint=False)[:, None]
    catmull_rom = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
    segment = t ** np.arange(4) @ catmull_rom
    return np.vstack([segment @ np.eye(count)[np.arange(i - 1, i + 3) % count] for i in range(count)])


def spline(*points: complex) -> Points:
    """A smooth closed outline through the points. A point given twice is a corner."""
    return _spline_weights(len(points)) @ np.array(points, dtype=complex)


def along(shape: Points, start: complex, end: complex, *, width: float) -> Points:
    """Lay a shape that spans 0..1 in x and ±0.5 in y from `start` to `end`."""
    return start + (end - start) * shape.real + 1j * width * (end - start) / abs(end - start) * shape.imag


def stroke(points: Sequence[complex], *, widths: tuple[float, float]) -> Points:
    """The outline of a tapering line along the quadratic Bézier curve of three points."""
    start, control, end = points
    t = np.arange(13) / 12
    centre = (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end
    tangent = (1 - t) * (control - start) + t * (end - control)
    side = 0.5j * tangent / abs(tangent) * (widths[0] + t * (widths[1] - widths[0]))
    return np.concatenate([centre + side, (centre - side)[::-1]])


LEAF = spline(0, 0, 0.2 - 0.4j, 0.55 - 0.46j, 1, 1, 0.55 + 0.46j, 0.2 + 0.4j)
FEATHER = spline(0, 0.25 - 0.36j, 0.62 - 0.5j, 0.9 - 0.36j, 1, 0.9 + 0.36j, 0.62 + 0.5j, 0.25 + 0.36j)
