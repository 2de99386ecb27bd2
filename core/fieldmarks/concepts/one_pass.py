"""Each neuron's relevance where it lies, from one backward pass: its activation times the logit's gradient.

In a transformer the attention weights, the norms' scales and the activations' gates are held fixed
(CP-LRP, Ali et al. 2022). The gradient then follows what a token carries, not how it is routed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fieldmarks.concepts.grids import blurred, bounded, resized
from fieldmarks.devices import exact_arithmetic
from fieldmarks.models.classifier import Classifier
from fieldmarks.models.layers import Layer
from fieldmarks.models.tape import IMAGES, Step

GRADIENT_BLUR = 0.05  # of the image's side; a CNN's gradient is noisy from one cell to the next


@dataclass(frozen=True)
class Pass:
    """Of a batch. The channels are `neurons_of` the classifier."""

    logits: Tensor  # [images, outputs]
    activations: Tensor  # [images, channels, h, w]
    gradients: Tensor  # the same

    def relevance(self) -> Tensor:
        """`[images, channels]`: each neuron's total."""
        return torch.linalg.vecdot(self.activations.flatten(2), self.gradients.flatten(2))

    def maps(self, channels: Tensor) -> Tensor:
        """Signed `[images, chosen, h, w]`."""
        return self.activations[:, channels] * blurred(self.gradients[:, channels], GRADIENT_BLUR)


def neurons_of(classifier: Classifier) -> list[tuple[str, int]]:
    layers = classifier.neuron_layers.items()
    return [(name, channel) for name, layer in layers for channel in range(layer.grid.shape[0])]


@torch.enable_grad()
@exact_arithmetic()
def one_pass(classifier: Classifier, images: Tensor, targets: Tensor, *, multi_label: bool) -> Pass:
    """The backward pass stops at the first layer of neurons."""

    def run(batch: Tensor) -> list[Tensor]:
        tape, last, layers = classifier.neuron_tape(batch)
        tapped = {layer.value for layer in layers}

        def runner(step: Step, args: tuple, kwargs: dict[str, Any]) -> Any:
            result = _held(step, args, kwargs)
            return result.requires_grad_() if step.outputs[0] in tapped else result

        *values, scores = tape.run({IMAGES: batch}, [*(layer.value for layer in layers), last], runner=runner)
        logits = classifier.finished(scores)
        # Under a softmax, only what raises a logit above the others counts.
        explained = logits if multi_label else logits - logits.mean(1, keepdim=True)
        total = explained.gather(1, targets.expand(len(batch))[:, None]).sum()
        gradients = torch.autograd.grad(total, values, allow_unused=True, materialize_grads=True)
        return [logits.detach(), *(joined(layers, found) for found in (values, gradients))]

    return Pass(*classifier.in_pieces(run, images, len(images)))


def neuron_activations(classifier: Classifier, images: Tensor) -> Tensor:
    """`Pass.activations`, from as much of a forward pass as they need."""

    def run(batch: Tensor) -> list[Tensor]:
        tape, _, layers = classifier.neuron_tape(batch)
        return [joined(layers, tape.run({IMAGES: batch}, [layer.value for layer in layers]))]

    return classifier.in_batches(run, images)[0]


def joined(layers: list[Layer], values: Sequence[Tensor]) -> Tensor:
    grids = [bounded(layer.grid.patches(value.detach())) for layer, value in zip(layers, values, strict=True)]
    size = grids[0].shape[2:]
    return torch.cat(
        [grid if grid.shape[2:] == size else resized(grid.float(), size) for grid in grids], 1
    ).float()


def _held(step: Step, args: tuple, kwargs: dict[str, Any]) -> Any:
    """The step's own result, with the gradient of a linear map."""
    x = args[0] if args else None
    if step.name in ("scaled_dot_product_attention", "multi_head_attention_forward") and len(args) > 2:
        return step.function(args[0].detach(), args[1].detach(), *args[2:], **kwargs)
    if not (isinstance(x, Tensor) and x.requires_grad):
        return step.function(*args, **kwargs)
    if step.name in ("detach", "data"):  # as after a frozen backbone
        return x
    if step.name == "softmax" and x.dim() > 2:
        return step.function(x.detach(), *args[1:], **kwargs)
    if step.name in ("gelu", "silu"):
        gate = torch.special.ndtr(x.detach()) if step.name == "gelu" else x.detach().sigmoid()
        exact = step.name == "silu" or kwargs.get("approximate", "none") == "none"
        return x * gate if exact else _with_gradient_of(x * gate, step.function(x.detach(), **kwargs))
    if step.name == "layer_norm":
        return _layer_norm(*args, **kwargs)
    return step.function(*args, **kwargs)


def _with_gradient_of(linear: Tensor, value: Tensor) -> Tensor:
    return linear + (value - linear.detach())


def _layer_norm(
    x: Tensor,
    normalized_shape: Any,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *_: Any,
) -> Tensor:
    axes = tuple(range(-len(normalized_shape), 0))
    centred = x - x.mean(axes, keepdim=True)
    normed = centred * (centred.detach().square().mean(axes, keepdim=True) + eps).rsqrt()
    normed = normed if weight is None else normed * weight
    return normed if bias is None else normed + bias
