"""The space in which components of different images are compared."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from fieldmarks.arrays import Array

DIMENSIONS = 8
# How much of an image's mean is taken off its components, so that they group by part, not by photo.
# With all of it, a photo that lacks the usual mark has something else take that mark's place.
IMAGE_CENTRING = 0.5
SILENT = 0.5  # below this part of its usual relevance, a neuron counts for less


class Profiles(NamedTuple):
    """What components are compared by."""

    similarities: np.ndarray  # [images, components, neurons]
    descriptors: np.ndarray  # [images, components, channels]
    strengths: np.ndarray  # [images, neurons]: each map's positive relevance

    def first(self, images: int) -> "Profiles":
        return Profiles(*(array[:images] for array in self))


@dataclass(frozen=True)
class Embedding:
    """Which neurons a component resembles and what the network sees there, on the class's main axes."""

    usual_strengths: Array
    means: list[Array]
    axes: Array

    @classmethod
    def fit(cls, profiles: Profiles) -> "Embedding":
        usual = profiles.strengths.mean(0)
        blocks = _blocks(profiles, usual)
        means = [block.mean(0) for block in blocks]
        joined = _joined(blocks, means)
        if len(joined) < joined.shape[1]:  # solve the smaller of the two eigenproblems
            axes = unit(np.linalg.eigh(joined @ joined.T)[1][:, ::-1][:, :DIMENSIONS].T @ joined).T
        else:
            axes = np.linalg.eigh(joined.T @ joined)[1][:, ::-1][:, :DIMENSIONS]
        return cls(usual, means, axes)

    def __call__(self, profiles: Profiles) -> np.ndarray:
        """`[images × components, dimensions]`, of unit length."""
        return unit(_joined(_blocks(profiles, self.usual_strengths), self.means) @ self.axes)


def smoothed(points: np.ndarray, known: np.ndarray, count: int) -> np.ndarray:
    """Each unit vector as the mean of its nearest `known` ones, which thins the bridges between clusters."""
    if min(count, len(known)) < 2:
        return points
    nearest = scipy.spatial.KDTree(known).query(points, min(count, len(known)))[1]
    return unit(known[nearest].mean(-2))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def _blocks(profiles: Profiles, usual: np.ndarray) -> list[np.ndarray]:
    # In a photo without a neuron's mark, its faint map lies on something else, which must not pass for it.
    weights = np.minimum(1, profiles.strengths / np.maximum(SILENT * usual, 1e-30))
    weights = np.minimum(1, weights / np.quantile(weights, 0.9, axis=1, keepdims=True).clip(min=1e-30))
    profile = (profiles.similarities * weights[:, None]).astype(np.float32) ** 2
    blocks = (profile - profile.mean(2, keepdims=True), profiles.descriptors.astype(np.float32))
    return [
        (block - IMAGE_CENTRING * block.mean(1, keepdims=True)).reshape(-1, block.shape[2])
        for block in blocks
    ]


def _joined(blocks: list[np.ndarray], means: list[np.ndarray]) -> np.ndarray:
    return np.hstack([unit(block - mean) for block, mean in zip(blocks, means, strict=True)])
