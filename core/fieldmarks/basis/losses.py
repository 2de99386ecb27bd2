"""The five losses, on the detectors' logits `[patches, D]`: standardised distances divided by the margin."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmarks.basis.head import Head, spread

_REMOVAL_SHARPNESS = 5.0  # s′, per standard deviation
_LOWEST_LOGIT = -30.0  # keeps log y finite and the sums of y above zero


class _DetectorSums(torch.autograd.Function):
    """With y = σ(logits): Σᵢ y and Σᵢ y log y per patch, and the mean of y^γ per detector.

    The gradient is written out because autograd's takes several times as many passes over the patches.
    """

    @staticmethod
    def forward(ctx: Any, logits: Tensor, sharpening: float) -> tuple[Tensor, Tensor, Tensor]:
        y = logits.clamp_min(_LOWEST_LOGIT).sigmoid_()
        log_y = y.log()
        sharpened = (log_y * sharpening).exp_()
        ctx.save_for_backward(y, log_y, sharpened)
        ctx.sharpening = sharpening
        return y.sum(1), torch.linalg.vecdot(y, log_y), sharpened.mean(0)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        y, log_y, sharpened = ctx.saved_tensors
        of_sum, of_weighted_log, of_activity = gradients
        of_log_y = (log_y * of_weighted_log[:, None]).add_((of_sum + of_weighted_log)[:, None]).mul_(y)
        of_log_y.addcmul_(sharpened, of_activity * (ctx.sharpening / len(y)))
        return of_log_y.addcmul_(of_log_y, y, value=-1), None


def detector_losses(logits: Tensor, *, sharpening: float) -> tuple[Tensor, Tensor, Tensor]:
    """The sparsity loss and the maximum-activation loss, in bits, and each detector's activity `E[y^γ]`."""
    total, weighted_log, activity = _DetectorSums.apply(logits, sharpening)
    max_activation = -(weighted_log / total).mean() / math.log(2)
    return max_activation + total.log2().mean(), max_activation, activity


def inactive_loss(activity: Tensor, *, coverage: float) -> Tensor:
    """Equation 3: 0 if each of the D detectors has an activity of `coverage` / D, 1 if all have none."""
    return F.relu(1 - activity * (len(activity) / coverage)).mean()


def classifier_loss(
    head: Head, activations: Tensor, logits: Tensor, *, margin: Tensor, axes: Tensor, pooled: bool
) -> Tensor:
    """Equations 4 and 5: minus the entropy, in bits, of the predictions once all concepts are removed.

    The rows of `axes` are the directions, each one standard deviation long. `pooled` says that the head
    starts with an average pool.
    """
    amounts = F.silu(logits * (margin * _REMOVAL_SHARPNESS))  # s′ · σ(s′d) · d
    amounts = amounts.view(len(activations), *activations.shape[2:], -1)
    if pooled:
        shift = amounts.sum((1, 2)) @ axes / (_REMOVAL_SHARPNESS * activations[0, 0].numel())
        edited = spread(activations.mean((2, 3)) - shift, activations)
    else:
        edited = activations - (amounts @ (axes / _REMOVAL_SHARPNESS)).movedim(-1, 1)
    log_p = head(edited).log_softmax(1)
    return (log_p.exp() * log_p).sum(1).mean() / math.log(2)
