"""Looking for a concept in photos of other classes, from the network's features alone."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from fieldmarks.concepts.embedding import unit

STRENGTH = 0.65  # a place this far from the background towards the concept counts as a sighting
AGREEING = 3  # a place must resemble this many examples, so that a photo can't vouch for itself


@dataclass(frozen=True)
class Spotter:
    mean: np.ndarray
    examples: np.ndarray  # [photos, channels]: the features at the concept's peak
    background: float = 0
    typical: float = 1

    def heat(self, features: np.ndarray) -> np.ndarray:
        """`[..., channels, h, w]` → `[..., h, w]`: 0 is as like it as the rest of its photos, 1 as itself."""
        cosines = unit(_positions(features) - self.mean) @ self.examples.T
        likeness = np.sort(cosines, axis=-1)[..., -min(AGREEING, len(self.examples))]
        return (likeness - self.background) / max(self.typical - self.background, 0.05)


def learn_spotters(features: np.ndarray, regions: list[dict[int, np.ndarray]]) -> list[Spotter]:
    """`features` is `[images, channels, h, w]`; each concept's `regions` are image → sketch."""
    positions = _positions(features)
    mean, spotters = positions.mean((0, 1, 2)), []
    for sketches in regions:
        images = list(sketches)
        strength = np.stack([_resized(sketch, features.shape[2:]).ravel() for sketch in sketches.values()])
        examples = positions[images].reshape(len(images), -1, len(mean))[
            range(len(images)), strength.argmax(1)
        ]
        spotter = Spotter(mean, unit(examples - mean))
        heat = spotter.heat(features[images]).reshape(len(images), -1)
        typical = np.median(np.where(strength >= 0.5 * strength.max(1, keepdims=True), heat, -1).max(1))
        spotters.append(replace(spotter, background=float(np.quantile(heat, 0.8)), typical=float(typical)))
    return spotters


def _positions(features: np.ndarray) -> np.ndarray:
    return unit(np.moveaxis(features, -3, -1).astype(np.float32))


def _resized(sketch: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.asarray(
        Image.fromarray(sketch.astype(np.float32)).resize((shape[1], shape[0]), Image.Resampling.BOX)
    )
