"""Whether an Inception or GoogLeNet was trained with torchvision's `transform_input`.

No key says so. But the first batch norm has kept the mean and variance of what it saw in training, and the
transform makes that variance about five times smaller.
"""

from typing import Any

import torch
from torch import Tensor, nn

from fieldmarks.models.checkpoints import StateDict

# On the scale of `_misfit`, where the transform itself is 1.6.
LARGEST_MISFIT, LEAST_LEAD = 0.8, 0.6
# Until then the statistics are partly the published Inception's, which fit the input without the transform.
LEAST_STEPS = 20


def was_transformed(module: Any, state: StateDict, images: Tensor) -> bool | None:
    """None if the checkpoint `state`, which the module has loaded, and these photos don't tell."""
    convolution = next(part for part in module.modules() if isinstance(part, nn.Conv2d))
    norm: Any = next(part for part in module.modules() if isinstance(part, nn.BatchNorm2d))
    if (norm.running_var == 1).all():  # it has seen nothing, so it has none of the published weights
        return False
    name = next(name for name, part in module.named_modules() if part is norm)
    steps = next((int(state[key]) for key in state if key.endswith(f"{name}.num_batches_tracked")), 0)
    if steps < LEAST_STEPS:
        is_frozen = steps == 0 and bool((norm.weight == 1).all())  # as it was published
        return is_frozen or None
    images, before = images.to(convolution.weight), module.transform_input
    misfits = {}
    with torch.no_grad():
        for module.transform_input in (True, False):
            misfits[module.transform_input] = _misfit(convolution(module._transform_input(images)), norm)
    module.transform_input = before
    best = misfits[True] < misfits[False]
    return best if misfits[best] < min(LARGEST_MISFIT, misfits[not best] - LEAST_LEAD) else None


def _misfit(activations: Tensor, norm: Any) -> float:
    """Of the usual channel: the log ratio of the variances, plus the means' distance in deviations."""
    variance, mean = torch.var_mean(activations, dim=(0, 2, 3))
    kept = norm.running_var + 1e-8
    return float(((variance / kept).log().abs() + (mean - norm.running_mean).abs() / kept.sqrt()).median())
