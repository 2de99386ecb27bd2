"""The learning rate and the end of training, as functions of the losses so far, so they need no state."""

import math
from collections.abc import Sequence

_DECAY = 0.1
_PLATEAU_EPOCHS = 10
_STOP_EPOCHS = 15
_STOP_DELTA = 0.01
_SETTLING_SHARE = 1 / 6


def rate_factor(losses: Sequence[float], *, max_epochs: int) -> float:
    """The next epoch's factor on the learning rate: a tenth for each plateau of ten epochs.

    A run that meets no plateau still spends its last epochs at a tenth, to settle.
    """
    factor, best, waited = 1.0, math.inf, 0
    for loss in losses:
        best, waited = (loss, 0) if loss < best else (best, waited + 1)
        if waited == _PLATEAU_EPOCHS:
            factor, waited = factor * _DECAY, 0
    settling = len(losses) >= max_epochs - round(max_epochs * _SETTLING_SHARE)
    return min(factor, _DECAY) if settling else factor


def should_stop(losses: Sequence[float], *, max_epochs: int) -> bool:
    """True at `max_epochs`, or after fifteen epochs that did not improve the loss by 0.01."""
    best, waited = math.inf, 0
    for loss in losses:
        best, waited = (loss, 0) if loss < best - _STOP_DELTA else (best, waited + 1)
    return len(losses) >= max_epochs or waited >= _STOP_EPOCHS
