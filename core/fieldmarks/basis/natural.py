"""The layer's own channels as a basis, with Network Dissection's thresholds."""

import torch
from torch import Tensor

from fieldmarks.basis.activations import Activations, as_patches, checked
from fieldmarks.basis.basis import Basis

_FIRING_SHARE = 0.005


def natural_basis(activations: Activations) -> Basis:
    """Each channel fires on its top 0.5% of patches. Exact; two passes that hold about 1% of the values."""
    patches = sum(batch[:, 0].numel() for batch in checked(activations))
    kept = int(patches * _FIRING_SHARE) + 1  # the last of these is the threshold, and does not fire

    def highest(parts: list[Tensor]) -> Tensor:
        return torch.cat(parts).topk(kept, dim=0, sorted=False).values

    parts: list[Tensor] = []
    held = 0
    for batch in checked(activations):
        parts.append(as_patches(batch))
        held += len(parts[-1])
        if held >= 2 * kept:
            parts, held = [highest(parts)], kept
    thresholds = highest(parts).amin(0)
    return Basis(kind="natural", directions=torch.eye(len(thresholds)).to(thresholds), thresholds=thresholds)
