"""Streams of activations: their statistics, and seeded minibatches in bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from fieldmarks.errors import FieldmarksError

# Batches `[images, D, h, w]` of any float type and size, the same each time that they are iterated.
Activations = Iterable[Tensor]

_SHUFFLE_BYTES = 512 * 2**20


@dataclass(frozen=True, eq=False)
class Moments:
    images: int
    mean: Tensor  # [D], over all patches
    covariance: Tensor  # [D, D]


def checked(activations: Activations) -> Iterator[Tensor]:
    """The batches that hold images; refuses a stream that is empty, uneven or not finite."""
    shape = None
    for batch in activations:
        if batch.ndim != 4 or batch.shape[1:] != (shape or batch.shape[1:]):
            raise FieldmarksError(
                f"A basis needs activations of one shape [images, D, h, w], not {list(batch.shape)}. "
                "Choose a convolutional layer and one image size."
            )
        if not batch.isfinite().all():
            raise FieldmarksError("The layer gives values that are not finite. Check the model's weights.")
        if len(batch):
            shape = batch.shape[1:]
            yield batch
    if shape is None:
        raise FieldmarksError("There are no images to work on. Choose a set with at least one image.")


def as_patches(batch: Tensor) -> Tensor:
    """`[images, D, h, w]` → float32 `[images × h × w, D]`."""
    return batch.movedim(1, -1).flatten(0, 2).float()


def measure_moments(activations: Activations) -> Moments:
    """One pass. Batches are centred before they are merged, so float32 is enough."""
    images = count = 0
    mean = scatter = torch.zeros(())
    for batch in checked(activations):
        patches = as_patches(batch)
        batch_mean = patches.mean(0)
        centred, step = patches - batch_mean, batch_mean - mean
        share = len(patches) / (count + len(patches))
        scatter = scatter + centred.T @ centred + torch.outer(step, step) * (count * share)
        mean = mean + step * share
        images, count = images + len(batch), count + len(patches)
    return Moments(images, mean, scatter / count)


def shuffled_batches(
    activations: Activations, *, images: int, batch_size: int, seed: int
) -> Iterator[Tensor]:
    """Each of the stream's `images` once, in channels-last batches of nearly equal size.

    Shuffles within windows of at most 512 MB. The order does not depend on how the stream is batched.
    """
    generator = torch.Generator().manual_seed(seed)
    window, filled, left = None, 0, images
    for batch in activations:
        rest = batch.movedim(1, -1)
        while len(rest) and left:
            if window is None:
                windows = -(-images * rest[0].nbytes // _SHUFFLE_BYTES)
                window = rest.new_empty(-(-images // windows), *rest.shape[1:])
            taken = min(len(rest), len(window) - filled, left)
            window[filled : filled + taken] = rest[:taken]
            rest, filled, left = rest[taken:], filled + taken, left - taken
            if filled == len(window) or not left:
                order = torch.randperm(filled, generator=generator).to(window.device)
                for rows in order.tensor_split(-(-filled // batch_size)):
                    yield window[rows].movedim(-1, 1)
                filled = 0
    if left:
        raise FieldmarksError(
            f"The activations ended after {images - left} of {images} images. Pass a source that can be "
            "iterated more than once, such as a list."
        )
