"""Seeded splits of the images into those that learn and label a basis and those that score it."""

from collections.abc import Sequence
from typing import TypeVar

import torch

from fieldmarks.errors import FieldmarksError

T = TypeVar("T")

_TRAINING_SHARE = 0.7


def split_images(images: Sequence[T], *, seed: int = 0) -> tuple[list[T], list[T]]:
    """70% for training and 30% for validation, shuffled. Split the training part again for a search."""
    if len(images) < 2:
        raise FieldmarksError(
            f"Scoring a basis needs at least 2 annotated images, not {len(images)}. Add more."
        )
    order = torch.randperm(len(images), generator=torch.Generator().manual_seed(seed)).tolist()
    shuffled, cut = [images[index] for index in order], round(len(images) * _TRAINING_SHARE)
    return shuffled[:cut], shuffled[cut:]
