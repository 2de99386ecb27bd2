"""The paper's baselines from the grad-cam package, with one map for each convolution."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pytorch_grad_cam import FullGrad, GradCAM, LayerCAM, XGradCAM
from pytorch_grad_cam.utils.image import scale_cam_image
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import Tensor, nn

from fieldmarks.models.classifier import Classifier
from fieldmarks.models.layers import find_layers
from fieldmarks.models.tape import IMAGES, Step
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
    return _each_layers(
        plain,
        [] if method == "FullGrad" else [layer.conv for layer in wrapped.values()],
        image,
        target,
        method,
    )


@torch.enable_grad()
def cams_of_layers(classifier: Classifier, image: Tensor, target: int, method: str) -> Tensor:
    """For a model without relevance rules: a map for each of its layers that lies on a grid."""
    tapped = _Tapped(classifier, image)
    return _each_layers(tapped, list(tapped.taps), image, target, method)


class _Tapped(nn.Module):
    """The model, with each layer's patches passing through a module that the package can hook."""

    def __init__(self, classifier: Classifier, image: Tensor) -> None:
        super().__init__()
        self.classifier, (self.tape, self.logits) = (
            classifier,
            classifier.tape_for(torch.stack([image, image])),
        )
        self.grids = {layer.value: layer.grid for layer in find_layers(self.tape, self.logits).values()}
        self.taps = nn.ModuleList(nn.Identity() for _ in self.grids)
        self.anchor = nn.Parameter(image.new_zeros(1))  # the package takes the device from a weight

    def forward(self, images: Tensor) -> Tensor:
        taps = dict(zip(self.grids, self.taps, strict=True))

        def runner(step: Step, args: tuple, kwargs: dict[str, Any]) -> Any:
            result = args[0] if step.name == "detach" else step.function(*args, **kwargs)
            if (grid := self.grids.get(step.outputs[0])) is None:
                return result
            patches = taps[step.outputs[0]](grid.patches(result)[:1].float())
            # A copy for each image, since a model may need a batch of two, and may write into it.
            return torch.empty_like(result).copy_(grid.in_own_order(patches, result[:1, : grid.extra_tokens]))

        pair = self.classifier.laid_out(images.expand(2, -1, -1, -1))
        return self.classifier.finished(self.tape.run({IMAGES: pair}, [self.logits], runner=runner)[0])[:1]


def _each_layers(model: nn.Module, layers: list[Any], image: Tensor, target: int, method: str) -> Tensor:
    cam = _METHODS[method](model, layers)
    cam.aggregate_multi_layers = lambda maps: np.concatenate(maps, axis=1)[0]
    return torch.from_numpy(cam(image[None].clone().requires_grad_(), [ClassifierOutputTarget(target)])).to(
        image
    )
