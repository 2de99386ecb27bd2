"""Shapes that stay compact until they are sampled.

A mask is made by asking a shape which points of a grid it covers, so the cost follows the grid and not the
photo. Pixel (0, 0) spans 0–1 on both axes; angles are in degrees, clockwise on the screen.
"""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

Box = tuple[float, float, float, float]  # x0, y0, x1, y1

MAX_CROSSINGS = 20_000_000  # of a polygon's edges with the grid's rows


class Shape(Protocol):
    @property
    def bounds(self) -> Box: ...

    def sample(self, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        """Bool [len(ys), len(xs)] for ascending coordinates within the bounds."""
        ...


@dataclass(frozen=True, slots=True)
class Polygon:
    coordinates: Sequence[float]  # x, y, x, y, ...

    def __post_init__(self) -> None:
        if len(self.coordinates) % 2 or not math.isfinite(sum(self.coordinates)):
            raise ValueError("a polygon's points are not pairs of numbers")

    @property
    def bounds(self) -> Box:
        if len(self.coordinates) < 6:
            return (0, 0, 0, 0)
        xs, ys = self.coordinates[::2], self.coordinates[1::2]
        return (min(xs), min(ys), max(xs), max(ys))

    def sample(self, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        """A point is inside if an odd number of edges cross its row to its left."""
        start = np.array(self.coordinates, np.float64).reshape(-1, 2)
        (x0, y0), (x1, y1) = start.T, np.concatenate([start[1:], start[:1]]).T
        first = ys.searchsorted(np.minimum(y0, y1))
        counts = ys.searchsorted(np.maximum(y0, y1)) - first
        if counts.sum() > MAX_CROSSINGS:
            raise ValueError("a polygon is too intricate to fill")
        edge = np.repeat(np.arange(len(counts)), counts)
        row = np.arange(len(edge)) + (first + counts - counts.cumsum())[edge]
        crossing = x0[edge] + (ys[row] - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
        flips = np.zeros((len(ys), len(xs) + 1), bool)
        np.logical_xor.at(flips, (row, xs.searchsorted(crossing)), True)
        return np.logical_xor.accumulate(flips[:, :-1], axis=1)


@dataclass(frozen=True, slots=True)
class Ellipse:
    x: float  # of the centre
    y: float
    radius_x: float
    radius_y: float
    angle: float = 0.0

    @property
    def bounds(self) -> Box:
        reach = max(self.radius_x, self.radius_y) * (min(self.radius_x, self.radius_y) > 0)
        return (self.x - reach, self.y - reach, self.x + reach, self.y + reach)

    def sample(self, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        along, across = _turn(xs - self.x, ys[:, None] - self.y, -self.angle)
        return np.hypot(along, across * (self.radius_x / self.radius_y)) < self.radius_x


@dataclass(frozen=True, slots=True)
class Bitmap:
    """Pixels that are decoded on each use, and stretched over `bounds`."""

    decode: Callable[[], np.ndarray]
    bounds: Box

    def sample(self, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        pixels = self.decode()
        x0, y0, x1, y1 = self.bounds
        rows = ((ys - y0) * (pixels.shape[0] / (y1 - y0))).astype(np.intp)
        columns = ((xs - x0) * (pixels.shape[1] / (x1 - x0))).astype(np.intp)
        return pixels[np.minimum(rows, pixels.shape[0] - 1)].take(columns, axis=1, mode="clip")


def polygon(points: Iterable[Sequence[float | str]]) -> Polygon:
    return Polygon(array("d", [float(value) for x, y in points for value in (x, y)]))


def rectangle(box: Box, *, angle: float = 0.0, pivot: tuple[float, float] = (0.0, 0.0)) -> Polygon:
    x0, y0, x1, y1 = box
    corners = np.array([[x0, x1, x1, x0], [y0, y0, y1, y1]], np.float64)
    xs, ys = _turn(corners[0] - pivot[0], corners[1] - pivot[1], angle)
    return polygon(zip(xs + pivot[0], ys + pivot[1], strict=True))


def expand_runs(lengths: Sequence[int] | np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Bool pixels, row by row, from the lengths of runs that are off and on in turn."""
    runs = np.asarray(lengths, np.int64)
    if sum(runs.tolist()) != shape[0] * shape[1] or (runs < 0).any():
        raise ValueError("a mask's run lengths do not add up to its size")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(shape)


def _turn(x: np.ndarray, y: np.ndarray, angle: float) -> tuple[np.ndarray, np.ndarray]:
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return x * cos - y * sin, x * sin + y * cos
