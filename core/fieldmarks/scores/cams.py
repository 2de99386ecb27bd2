"""The paper's baselines from the grad-cam package, with one map for each convolution."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pytorch_grad_cam import FullGrad, GradCAM, LayerCAM, XGradCAM
from pytorch_grad_cam.utils.image import scale_cam_image
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import Tensor, nn

from fieldmarks.relevance.layers import Conv, Layer
from fieldmarks.relevance.network import Network


class _TorchConv(Layer):
    """The package finds its layers by their type."""

    def __init__(self, conv: Conv) -> None:
        super().__init__()
        self.conv = nn.Conv2d(conv.geometry[3], conv.geometry[3], 1, *conv.geometry, device="meta")
        self.conv.weight, self.conv.bias = conv.weight, conv.bias

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x)


class _FullGradByLayer(FullGrad):
    """The package adds its layers up; the paper keeps each, and the input's term, as a map."""

    def compute_cam_per_layer(self, image: Tensor, *_: Any) -> list[np.ndarray]:
        assert image.grad is not None
        gradients = (gradient[0].numpy() for gradient in self.activations_and_grads.gradients)
        terms = [(image.grad * image)[0].detach().cpu().numpy()]
        terms += [
            bias[:, None, None] * gradient for bias, gradient in zip(self.bias_data, gradients, strict=True)
        ]
        size = self.get_target_width_height(image)
        return [scale_cam_image(scale_cam_image(np.abs(term)).sum(0)[None], size)[:, None] for term in terms]


_METHODS = {"Grad-CAM": GradCAM, "XGradCAM": XGradCAM, "LayerCAM": LayerCAM, "FullGrad": _FullGradByLayer}


@torch.enable_grad()
def cam_maps(network: Network, image: Tensor, target: int, method: str) -> Tensor:
    """`[maps, height, width]` for one normalised image."""
    wrapped = {
        number: _TorchConv(node.layer)
        for number in network.convolutions.values()
        if isinstance((node := network.nodes[number]).layer, Conv)
    }
    plain = Network(
        [replace(node, layer=wrapped.get(number, node.layer)) for number, node in enumerate(network.nodes)]
    )
    cam = _METHODS[method](plain, [] if method == "FullGrad" else [layer.conv for layer in wrapped.values()])
    cam.aggregate_multi_layers = lambda maps: np.concatenate(maps, axis=1)[0]
    return torch.from_numpy(cam(image[None].clone().requires_grad_(), [ClassifierOutputTarget(target)])).to(
        image
    )
