"""Measurements of whether maps can be trusted."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fieldmarks.relevance.network import Network, Neuron
from fieldmarks.relevance.reference import ZennitExplanation

COMPARED_MAPS = 6


def disagreement(
    network: Network, image: Tensor, target: int, rules: str, neurons: Sequence[Neuron], maps: Tensor
) -> float:
    """The largest relative L2 error against zennit-crp, over a few of these maps from all depths."""
    by_depth = sorted(range(len(neurons)), key=lambda position: network.locate(neurons[position]))
    picked = sorted({by_depth[n] for n in torch.linspace(0, len(neurons) - 1, COMPARED_MAPS).round().long()})
    theirs = (
        ZennitExplanation(network, image, target, rules).coarse_maps([neurons[n] for n in picked]).flatten(1)
    )
    errors = (maps[picked].flatten(1) - theirs).norm(dim=1) / theirs.norm(dim=1).clamp(min=1e-30)
    return float(errors.max())
