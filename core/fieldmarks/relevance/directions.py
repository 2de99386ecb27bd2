"""Pixel-level relevance for a direction in a layer."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmarks.relevance.explanation import RULES, Explanation
from fieldmarks.relevance.layers import Activation, Average, Conv, Reshape
from fieldmarks.relevance.network import Network, Node


def direction_heatmap(
    network: Network, image: Tensor, activations: Tensor, direction: Tensor, threshold: Tensor, *, rules: str
) -> Tensor:
    """`[height, width]`: the pixels behind `relu(direction · x − threshold)`, over all patches.

    The layer is the one that has these `[channels, h, w]` activations for the image.
    """
    distances = {
        number: float((value[0] - activations).norm())
        for number, value in enumerate(network.trace(image[None]))
        if value.shape[1:] == activations.shape
    }
    end = min(distances, key=distances.__getitem__)
    shape = (1, *network.nodes[end].shape[1:])
    detector = Conv(direction.view(1, -1, 1, 1), -threshold.view(1), (1, 1), (0, 0), (1, 1), 1)
    tail = [
        Node("detector", detector, (end,), shape),
        Node("fires", Activation(torch.relu), (end + 1,), shape),
        Node("mean", Average(partial(F.adaptive_avg_pool2d, output_size=1)), (end + 2,), (1, 1, 1)),
        Node("logits", Reshape([1]), (end + 3,), (1,)),
    ]
    return Explanation(Network([*network.nodes[: end + 1], *tail]), image, 0, RULES[rules]).heatmap()
