"""Measurements of whether a network's maps can be trusted."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmarks.relevance.explanation import RULES, Explanation
from fieldmarks.relevance.network import Network, Neuron
from fieldmarks.relevance.reference import ZennitExplanation

COMPARED_LAYERS = 4
SPIKE_PIXELS = 0.001  # of the image
DELETED_PIXELS = 0.12


@dataclass(frozen=True)
class Audit:
    """Of one image's unconditioned map."""

    is_finite: bool
    reach: float  # the relevance at the input, as a share of the logit
    spike: float  # the share of it that lies on the thousandth of the pixels that hold the most
    most_relevant: Tensor  # bool [height, width]


def audit(network: Network, image: Tensor, target: int, rules: str) -> Audit:
    explanation = Explanation(network, image, target, RULES[rules])
    heat = explanation.heatmap()
    sizes = heat.abs().flatten()
    spike = sizes.topk(max(1, round(SPIKE_PIXELS * len(sizes)))).values.sum() / sizes.sum().clamp(min=1e-30)
    # Regions, not single pixels: scattered holes would disturb any model.
    radius = max(1, len(heat) // 28)
    smooth = F.avg_pool2d(heat[None].nan_to_num(), 2 * radius + 1, 1, radius)[0]
    lowest = smooth.flatten().topk(max(1, round(DELETED_PIXELS * len(sizes)))).values[-1]
    reach = heat.sum() / explanation.logits[target]
    return Audit(bool(heat.isfinite().all()), float(reach), float(spike), smooth >= lowest)


def disagreement(network: Network, image: Tensor, target: int) -> float:
    """The largest relative L2 error against zennit-crp, over the top neurons of a few layers."""
    ours = Explanation(network, image, target, RULES["epsilon-plus-flat"])
    layers = list(network.convolutions.items())
    picked = sorted(set(torch.linspace(0, len(layers) - 1, COMPARED_LAYERS).round().long().tolist()))
    neurons: list[Neuron] = [
        (layers[n][0], int(ours.relevance[layers[n][1]][0].sum((1, 2)).abs().argmax())) for n in picked
    ]
    theirs = ZennitExplanation(network, image, target, "epsilon-plus-flat").coarse_maps(neurons).flatten(1)
    errors = (ours.maps(neurons).flatten(1) - theirs).norm(dim=1) / theirs.norm(dim=1).clamp(min=1e-30)
    return float(errors.max())
