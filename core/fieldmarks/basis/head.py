"""The rest of the network after the basis's layer."""

from collections.abc import Callable

import torch
from torch import Tensor

# Activations `[images, D, h, w]` → logits `[images, classes]`. Differentiable, and in evaluation mode.
# It may overwrite its input, as a model that goes on with an in-place activation does.
Head = Callable[[Tensor], Tensor]


def as_yes_or_no(head: Head) -> Head:
    """For a multi-label model: `[images, 2, labels]`, whose softmax along axis 1 is each label's sigmoid."""
    return lambda activations: head(activations)[:, None] * activations.new_tensor([[-0.5], [0.5]])


def spread(means: Tensor, like: Tensor) -> Tensor:
    """`[images, D]` → activations as high and wide as `like` that hold these values everywhere."""
    return means[..., None, None].expand(-1, -1, *like.shape[-2:]).clone(memory_format=torch.channels_last)


@torch.no_grad()
def starts_with_average_pool(head: Head, activations: Tensor) -> bool:
    """Whether the head sees only each channel's mean, in which case edits need not be made patch by patch."""
    sample = activations[:4].float()
    # The ramp keeps flat activations from passing for any head.
    ramp = torch.linspace(-1, 1, sample[0, 0].numel(), device=sample.device).view_as(sample[0, 0])
    sample = sample + sample.abs().mean() * ramp
    pooled, full = head(spread(sample.mean((2, 3)), sample)), head(sample)
    return bool((pooled - full).abs().max() <= 1e-4 * (full - full.mean()).abs().max())
