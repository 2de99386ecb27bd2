"""What detectors do to the model's predictions.

A detector is removed as in equation 4 with a hard gate: a patch on which it fires moves back onto its plane,
and the others stay. (The soft gate of learning would also push patches just below the plane towards it.)
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fieldmarks.basis.activations import Activations, checked
from fieldmarks.basis.basis import Basis
from fieldmarks.basis.head import Head, spread, starts_with_average_pool
from fieldmarks.errors import FieldmarksError

_EDITED_VALUES = 2**22  # in one call of the head


@dataclass(frozen=True, eq=False)
class Influence:
    """A row per detector, averaged over the images in which it fires; 0 if there are none."""

    images: Tensor  # [detectors], how many those are
    logit_push: Tensor  # [detectors, classes], the logit with the detector less the logit without it
    probability_push: Tensor  # [detectors, classes], the same for the probability
    flipped: Tensor  # [detectors], the share of those images whose top class changes without it


def remove_detectors(basis: Basis, activations: Tensor, detectors: Sequence[int]) -> Tensor:
    """Activations `[images, D, h, w]` on which these detectors no longer fire; the others are unaffected."""
    chosen = _checked_detectors(basis, list(dict.fromkeys(detectors)))
    amounts = basis.distances(activations)[:, chosen].relu()
    return activations - torch.einsum("ikhw,kd->idhw", amounts, basis.directions[chosen])


@torch.no_grad()
def measure_influence(
    basis: Basis, head: Head, activations: Activations, *, detectors: Sequence[int] | None = None
) -> Influence:
    """Remove each detector (by default all) in turn from each image in which it fires.

    That is one run of the head per such pair, which is cheap at the last layer; at an early one, name a few.
    """
    chosen = _checked_detectors(basis, range(len(basis)) if detectors is None else detectors)
    directions = basis.directions[chosen]
    images, flipped = directions.new_zeros(2, len(chosen))
    pushes = None
    for batch in map(Tensor.float, checked(activations)):
        amounts = basis.distances(batch)[:, chosen].relu()
        logits, means = head(batch.clone()), batch.mean((2, 3))
        if pushes is None:
            pushes = logits.new_zeros(len(chosen), 2, logits.shape[1])
            pooled = starts_with_average_pool(head, batch)
        pairs = (amounts.amax((2, 3)) > 0).nonzero()
        step = max(1, _EDITED_VALUES // batch[0].numel())
        for start in range(0, len(pairs), step):
            image, row = pairs[start : start + step].T
            if pooled:
                edited = spread(
                    means[image] - amounts[image, row].mean((1, 2))[:, None] * directions[row], batch
                )
            else:
                edited = batch[image] - amounts[image, row][:, None] * directions[row][..., None, None]
            before, after = logits[image], head(edited)
            pushes.index_add_(0, row, torch.stack([before - after, before.softmax(1) - after.softmax(1)], 1))
            flipped.index_add_(0, row, (before.argmax(1) != after.argmax(1)).float())
            images.index_add_(0, row, images.new_ones(len(row)))
    assert pushes is not None  # `checked` refuses an empty stream
    logit_push, probability_push = (pushes / images.clamp_min(1)[:, None, None]).unbind(1)
    return Influence(images.long(), logit_push, probability_push, flipped / images.clamp_min(1))


def logit_contributions(basis: Basis, head: Head, activations: Tensor, target: int) -> Tensor:
    """How much each image's logit for `target` falls when each detector is removed, `[images, D]`.

    From one backward pass: exact under a pool-and-linear head, a first-order estimate under any other.
    For a class, take the mean over its images.
    """
    with torch.enable_grad():
        inputs = activations.detach().float().requires_grad_()
        logits = head(inputs.clone())
        if not 0 <= target < logits.shape[1]:
            raise FieldmarksError(
                f"The model has no output {target}; choose one from 0 to {logits.shape[1] - 1}."
            )
        (gradient,) = torch.autograd.grad(logits[:, target].sum(), inputs)
    slopes = torch.einsum("idhw,kd->ikhw", gradient, basis.directions)
    return (slopes * basis.distances(activations).relu()).sum((2, 3))


def _checked_detectors(basis: Basis, detectors: Sequence[int]) -> list[int]:
    for detector in detectors:
        if not 0 <= detector < len(basis):
            raise FieldmarksError(
                f"The basis has no detector {detector}; choose one from 0 to {len(basis) - 1}."
            )
    return list(detectors)
