"""Telling a class's object from its surroundings without annotations, by DINOv2's view of its photos."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmarks.images import Preprocessing
from fieldmarks.models.helpers import OBJECT_FINDER

SIDE, BATCH, ROUNDS = 196, 8, 4
# Birds and butterflies covered up to 0.17 of the rim, and 0.36 or more with the bananas that they sat on.
# Those two had a cosine under 0.2, and the halves of a heap of fruit over 0.8.
MOST_ON_THE_RIM, TWO_THINGS = 0.25, 0.5


class ObjectFinder:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self._model = OBJECT_FINDER.load(folder, "dinov2", attn_implementation="eager").to(device)
        self.device = device

    def look(self, pixels: np.ndarray) -> tuple[Tensor, Tensor]:
        """For uint8 photos: their patches as unit vectors, and the attention on each."""
        images = torch.tensor(Preprocessing().normalise(pixels), device=self.device)
        tokens, attention = [], []
        for batch in F.interpolate(images, (SIDE, SIDE), mode="bilinear", antialias=True).split(BATCH):
            found = self._model(batch, output_attentions=True)
            tokens.append(F.normalize(found.last_hidden_state[:, 1:], dim=2))
            attention.append(found.attentions[-1][:, :, 0, 1:].mean(1))
        return torch.cat(tokens), torch.cat(attention)


@lru_cache(1)
def load_finder(folder: Path, _identity: str, device: torch.device) -> ObjectFinder:
    return ObjectFinder(folder, device)


def two_sides(patches: Tensor, attention: Tensor) -> Tensor:
    """`[2 or 3, width]`: the usual patch of the object, then of the rest, by two-means from the attention."""
    flat = patches.flatten(0, 1)
    low, high = attention.quantile(attention.new_tensor([0.3, 0.97]), dim=1, keepdim=True)
    sides = _two_means(flat, torch.stack([(attention / high).clamp(max=1) ** 2, attention < low]).flatten(1))
    inside = object_scores(patches, sides) > 0
    # A busy background can draw the attention, but it is the surroundings that reach the photo's edge.
    if inside[:, 2:-2, 2:-2].float().mean() < inside.float().mean():
        sides, inside = sides.flip(0), ~inside
    (is_rim := torch.ones_like(inside))[:, 1:-1, 1:-1] = False
    if inside[is_rim].float().mean() <= MOST_ON_THE_RIM:
        return sides
    # Either the object fills the photos, or it has been lumped with things that it sits among.
    rim = is_rim[inside]
    halves = _two_means(flat[inside.flatten()], torch.stack([~rim, rim]).float())
    return torch.cat([halves, sides[1:]]) if halves[0] @ halves[1] < TWO_THINGS else sides


def _two_means(points: Tensor, weights: Tensor) -> Tensor:
    for _ in range(ROUNDS + 1):
        means = F.normalize(weights @ points, dim=1)
        weights = F.one_hot((points @ means.T).argmax(1), 2).T.float()
    return means


def object_scores(patches: Tensor, sides: Tensor) -> Tensor:
    """`[photos, h, w]`, above 0 on the object."""
    side, likeness = round(patches.shape[1] ** 0.5), patches @ sides.T
    return (likeness[..., 0] - likeness[..., 1:].amax(2)).view(-1, side, side)


def object_looks(patches: Tensor, sides: Tensor) -> Tensor:
    """`[photos, width]`, of unit length: each photo's object without its surroundings."""
    weights = object_scores(patches, sides).flatten(1).relu() ** 2 + 1e-6
    return F.normalize((weights[:, None] @ patches)[:, 0], dim=1)
