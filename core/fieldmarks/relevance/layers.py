"""The layers of a prepared network, each with its relevance rule.

A new kind of layer is a class here with `forward` and `routes`, and a line in `operations.py`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fieldmarks.relevance.transfers import (
    Pair,
    Product,
    Route,
    Scale,
    Scatter,
    Spread,
    SumChannels,
    Transfer,
    Transposed,
    View,
    entries,
    entry_numbers,
)

EPSILON = 1e-6


@dataclass(frozen=True)
class Rules:
    """With everything off, these are zennit's `EpsilonPlusFlat` rules."""

    same_sign_convolutions: bool = False
    same_sign_sums: bool = False
    spread_strides: bool = False


@dataclass(frozen=True)
class Visit:
    """What a batch of images left at a layer."""

    inputs: Sequence[Tensor]
    output: Tensor
    relevance: Tensor
    rules: Rules


def inverse(denominator: Tensor) -> Tensor:
    return torch.where(denominator < 0, denominator - EPSILON, denominator + EPSILON).reciprocal_()


def signs(values: Tensor) -> Tensor:
    return torch.where(values < 0, -1.0, 1.0).to(values.dtype)


def frozen(values: Tensor) -> nn.Parameter:
    return nn.Parameter(values.detach(), requires_grad=False)


class Layer(nn.Module):
    def routes(self, visit: Visit) -> list[Route]:
        """How relevance at the output reaches the inputs."""
        raise NotImplementedError


class Weighted(Layer):
    """A layer with one row of weights and one bias per output channel."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = frozen(weight)
        self.bias = frozen(weight.new_zeros(len(weight)) if bias is None else bias)

    def absorb(self, scale: Tensor, shift: Tensor) -> None:
        """Fold in a per-channel `scale * output + shift`. The model's own tensors are not written to."""
        self.weight = frozen(self.weight * scale.view(-1, *[1] * (self.weight.dim() - 1)))
        self.bias = frozen(self.bias * scale + shift)


class Dense(Weighted):
    """Epsilon rule: relevance follows each input's signed contribution."""

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)

    def routes(self, visit: Visit) -> list[Route]:
        (x,) = visit.inputs
        return [(0, [Scale(inverse(visit.output)), Product(self.weight), Scale(x)])]


class Conv(Weighted):
    """z⁺ rule: relevance follows the positive contributions, or those with the output's sign."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, stride: Pair, padding: Pair, dilation: Pair, groups: int
    ) -> None:
        super().__init__(weight, bias)
        self.geometry = (stride, padding, dilation, groups)

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.weight, self.bias, *self.geometry)

    @cached_property
    def positive_weight(self) -> Tensor:
        return self.weight.clamp(min=0)

    def routes(self, visit: Visit) -> list[Route]:
        (x,) = visit.inputs
        negative = (visit.output < 0) & (visit.relevance != 0)
        follows_sign = visit.rules.same_sign_convolutions and bool(negative.any())
        tail = self._over_skipped_pixels(x) if visit.rules.spread_strides else []
        if not follows_sign and x.min() >= 0:
            total = F.conv2d(x, self.positive_weight, self.bias.clamp(min=0), *self.geometry)
            return [(0, [Scale(inverse(total)), Spread(self.positive_weight, x, *self.geometry), *tail])]
        # The contributions with sign s add up to (s·x·w + |x|·|w|) / 2 in size.
        sign = signs(visit.output) if follows_sign else torch.ones_like(visit.output)
        magnitude = F.conv2d(x.abs(), self.weight.abs(), self.bias.abs(), *self.geometry)
        total = (sign * visit.output + magnitude) / 2
        # Below this the difference is rounding error, and no contribution has the sign.
        share = torch.where(total > 1e-5 * magnitude, inverse(total), 0)
        return [(0, [Scale(share), Spread(self.weight, x, *self.geometry, sign), *tail])]

    def _over_skipped_pixels(self, x: Tensor) -> list[Transfer]:
        """A strided 1×1 convolution leaves a grid of dots; share each dot with its skipped neighbours."""
        stride = max(self.geometry[0])
        if self.weight.shape[2:] != (1, 1) or stride == 1:
            return []
        ramp = stride - torch.arange(1 - stride, stride, device=x.device).abs().to(x.dtype)
        tent = torch.outer(ramp, ramp).repeat(x.shape[1], 1, 1, 1)
        padding, channels = (stride - 1, stride - 1), x.shape[1]
        total = F.conv2d(x.abs(), tent, padding=padding, groups=channels)
        return [Scale(inverse(total)), Spread(tent, x.abs(), padding=padding, groups=channels)]


class FirstConv(Conv):
    """Flat rule: relevance is shared equally by the pixels under the kernel."""

    def routes(self, visit: Visit) -> list[Route]:
        (x,) = visit.inputs
        box = x.new_ones(1, 1, *self.weight.shape[2:])
        pixels = torch.ones_like(x[:, :1])
        covered = F.conv2d(pixels, box, None, *self.geometry[:3]) * x.shape[1]
        spread = Spread(box, pixels, *self.geometry[:3])
        to_channels = View(lambda relevance: relevance.expand(-1, *x.shape[1:]))
        return [(0, [SumChannels(), Scale(inverse(covered)), spread, to_channels])]


class Function(Layer):
    """A layer without weights, which replays the model's own call."""

    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(*inputs)


class Passing(Layer):
    """Pass rule: each entry keeps its relevance."""

    def routes(self, visit: Visit) -> list[Route]:
        return [(0, [])]


class Activation(Function, Passing):
    def __init__(self, function: Callable[..., Tensor], *, gating: int = 0) -> None:
        """`gating` says how surely the result is a gate: 2 for a sigmoid, 1 for other bounded functions."""
        super().__init__(function)
        self.gating = gating


class Affine(Passing):
    """`scale * x + shift` with constants: batch norm, layer scale, normalised pixels."""

    def __init__(self, scale: Tensor, shift: Tensor) -> None:
        super().__init__()
        self.scale, self.shift = frozen(scale), frozen(shift)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.shift, x, self.scale)


class Standardise(Function, Passing):
    """Layer, group or instance norm, without its learned scale and shift."""


class Gate(Passing):
    """`signal * gate`. The gate only weighs the signal, so all relevance stays with the signal."""

    def forward(self, signal: Tensor, gate: Tensor) -> Tensor:
        return signal * gate


class Add(Layer):
    """Relevance follows each term's part of the sum, or of the terms with the sum's sign."""

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        return left + right

    def routes(self, visit: Visit) -> list[Route]:
        left, right = visit.inputs
        if visit.rules.same_sign_sums:
            sign = signs(visit.output)
            left, right = (sign * left).relu_(), (sign * right).relu_()
        share = inverse(left + right)
        return [(0, [Scale(left * share)]), (1, [Scale(right * share)])]


class Average(Function):
    """Average pooling or a mean: the rule of `Add`, for many terms."""

    def routes(self, visit: Visit) -> list[Route]:
        (x,) = visit.inputs
        back = Transposed(self.function, x.shape[1:])
        if not visit.rules.same_sign_sums or x.min() >= 0:
            return [(0, [Scale(inverse(visit.output)), back, Scale(x)])]
        sides = [(x.relu(), visit.output >= 0), ((-x).relu(), visit.output < 0)]
        return [(0, [Scale(wins * inverse(self.function(part))), back, Scale(part)]) for part, wins in sides]


class MaxPool(Layer):
    """The winner takes all."""

    def __init__(self, with_indices: Callable[[Tensor], tuple[Tensor, Tensor]]) -> None:
        super().__init__()
        self.with_indices = with_indices

    def forward(self, x: Tensor) -> Tensor:
        return self.with_indices(x)[0]

    def routes(self, visit: Visit) -> list[Route]:
        (x,) = visit.inputs
        channel = torch.arange(x.shape[1], device=x.device).view(1, -1, 1, 1)
        return [(0, [Scatter(entries(self.with_indices(x)[1] * x.shape[1] + channel), x.shape[1:])])]


class Reshape(Layer):
    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.shape = tuple(shape)

    def forward(self, x: Tensor) -> Tensor:
        return x.reshape(len(x), *self.shape)

    def routes(self, visit: Visit) -> list[Route]:
        return [(0, [View(Reshape(visit.inputs[0].shape[1:]))])]


class Permute(Layer):
    def __init__(self, order: Sequence[int]) -> None:
        super().__init__()
        self.order = tuple(order)
        self.undo = tuple(self.order.index(axis) for axis in range(len(order)))

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(self.order)

    def routes(self, visit: Visit) -> list[Route]:
        return [(0, [View(Permute(self.undo))])]


class Concatenate(Layer):
    def __init__(self, axis: int) -> None:
        super().__init__()
        self.axis = axis

    def forward(self, *inputs: Tensor) -> Tensor:
        return torch.cat(inputs, self.axis)

    def routes(self, visit: Visit) -> list[Route]:
        sizes = [x.shape[self.axis] for x in visit.inputs]

        def part(position: int) -> View:
            return View(lambda relevance: relevance.split(sizes, self.axis)[position])

        return [(position, [part(position)]) for position in range(len(sizes))]


class Select(Function):
    """Slicing, padding or repeating: each output is a copy of one input, or a constant."""

    def routes(self, visit: Visit) -> list[Route]:
        (x,) = visit.inputs
        numbers = entry_numbers(x.shape[1:]).double()
        source = self.function(numbers)
        is_copy = self.function(numbers + 1) == source + 1
        index = entries(torch.where(is_copy, source, 0).long()).to(x.device)
        return [(0, [Scale(is_copy.to(x)), Scatter(index, x.shape[1:])])]


class Probabilities(Function):
    """A softmax. It has no rule: at the model's end it is dropped, since we explain the logits."""
