"""Looking for a concept in photos of other classes, from the network's activations alone."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from fieldmarks.concepts.embedding import unit

AGREEING = 3  # a place must resemble this many examples, so that one stray member decides nothing
# A sighting is as like the examples as the concept itself is in most of its own photos, give or take.
MISSED_SHARE, SLACK = 0.2, 0.007


@dataclass(frozen=True)
class Spotter:
    mean: np.ndarray
    examples: np.ndarray  # [photos, channels]: the activations at the concept's peak
    bar: float = 1

    def likeness(self, activations: np.ndarray, *, own: bool = False) -> np.ndarray:
        """`[..., channels, h, w]` → `[..., h, w]` cosines. An `own` photo may not vouch for itself."""
        cosines = unit(_positions(activations) - self.mean) @ self.examples.T
        return np.sort(cosines, axis=-1)[..., -min(AGREEING + own, len(self.examples))]


def learn_spotters(activations: np.ndarray, regions: list[dict[int, np.ndarray]]) -> list[Spotter]:
    """`activations` is `[images, channels, h, w]`; each concept's `regions` are image → sketch."""
    positions = _positions(activations)
    mean, spotters = positions.mean((0, 1, 2)), []
    for sketches in regions:
        images = list(sketches)
        strength = np.stack([_resized(sketch, activations.shape[2:]).ravel() for sketch in sketches.values()])
        examples = positions[images].reshape(len(images), -1, len(mean))[
            range(len(images)), strength.argmax(1)
        ]
        spotter = Spotter(mean, unit(examples - mean))
        likeness = spotter.likeness(activations[images], own=True).reshape(len(images), -1)
        best = np.where(strength >= 0.5 * strength.max(1, keepdims=True), likeness, -1).max(1)
        spotters.append(replace(spotter, bar=float(np.quantile(best, MISSED_SHARE)) - SLACK))
    return spotters


def _positions(activations: np.ndarray) -> np.ndarray:
    return unit(np.moveaxis(activations, -3, -1).astype(np.float32))


def _resized(sketch: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.asarray(
        Image.fromarray(sketch.astype(np.float32)).resize((shape[1], shape[0]), Image.Resampling.BOX)
    )
