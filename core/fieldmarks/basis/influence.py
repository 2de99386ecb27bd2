"""What detectors do to the model's predictions.

A detector is removed as in equation 4 with a hard gate: a patch on which it fires moves back onto its plane,
and the others stay. (The soft gate of learning would also push patches just below the plane towards it.)
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from fieldmarks.basis.basis import Basis
from fieldmarks.basis.head import Head
from fieldmarks.errors import FieldmarksError


def remove_detectors(basis: Basis, activations: Tensor, detectors: Sequence[int]) -> Tensor:
    """Activations `[images, D, h, w]` on which these detectors no longer fire; the others are unaffected."""
    chosen = _checked_detectors(basis, list(dict.fromkeys(detectors)))
    amounts = basis.distances(activations)[:, chosen].relu()
    return activations - torch.einsum("ikhw,kd->idhw", amounts, basis.directions[chosen])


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
