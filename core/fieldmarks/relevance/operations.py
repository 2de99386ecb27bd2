"""Which layer stands for each PyTorch operation.

A translator takes the operation's own arguments, adds layers, and returns the node that holds the result.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmarks.relevance import layers
from fieldmarks.relevance.network import Node
from fieldmarks.relevance.transfers import Pair

ATTENTION = {"scaled_dot_product_attention", "multi_head_attention_forward", "matmul", "bmm", "einsum"}
READS_VALUES = {"item", "bool", "int", "tolist", "numpy", "setitem"}
OPERATIONS: dict[str, Callable[..., int]] = {}
CHANNELS_FIRST, CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


class NoRuleError(Exception):
    """The operation, or this use of it, has no rule."""


class Graph(Protocol):
    nodes: list[Node]

    def follows(self, value: Any) -> bool: ...
    def node_of(self, tensor: Tensor) -> int: ...
    def add(self, layer: layers.Layer, inputs: list[int], shape: tuple[int, ...]) -> int: ...


@dataclass(frozen=True)
class Call:
    """One result of one operation; `position` tells the results of a split apart."""

    graph: Graph
    function: Callable[..., Any]
    output: Tensor
    position: int

    @property
    def name(self) -> str:
        return self.function.__name__.strip("_")

    def node(self, source: Tensor | int) -> int:
        if isinstance(source, int):
            return source
        if not self.graph.follows(source):
            raise NoRuleError(f"{self.name} with a constant input")
        return self.graph.node_of(source)

    def add(self, layer: layers.Layer, *inputs: Tensor | int, shape: Sequence[int] | None = None) -> int:
        shape = self.output.shape[1:] if shape is None else shape
        return self.graph.add(layer, [self.node(source) for source in inputs], tuple(shape))

    def constant(self, value: Tensor | float | None, default: float = 0) -> Tensor:
        if self.graph.follows(value):
            raise NoRuleError(f"{self.name} with weights that depend on the image")
        return torch.as_tensor(default if value is None else value).to(self.output.device, torch.float32)

    def replay(self, *args: Any, **kwargs: Any) -> Callable[[Tensor], Tensor]:
        function = self.function
        return lambda x: function(x, *args, **kwargs)


def translates(*names: str) -> Callable[[Callable[..., int]], Callable[..., int]]:
    def register(translator: Callable[..., int]) -> Callable[..., int]:
        OPERATIONS.update(dict.fromkeys(names, translator))
        return translator

    return register


def _pair(value: int | Sequence[int]) -> Pair:
    return (value, value) if isinstance(value, int) else (value[0], value[-1])


@translates("conv2d")
def _conv(
    call: Call,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> int:
    source = call.node(input)
    if padding == "same":
        rows, columns = (
            step * (size - 1) for step, size in zip(_pair(dilation), weight.shape[2:], strict=True)
        )
        padding = (rows // 2, columns // 2)
        if rows % 2 or columns % 2:
            shape = (input.shape[1], input.shape[2] + rows % 2, input.shape[3] + columns % 2)
            uneven = layers.Select(partial(F.pad, pad=(0, columns % 2, 0, rows % 2)))
            source = call.add(uneven, source, shape=shape)
    geometry = (_pair(stride), _pair(0 if padding == "valid" else padding), _pair(dilation), groups)
    return call.add(layers.Conv(call.constant(weight), bias, *geometry), source)


@translates("linear")
def _linear(call: Call, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> int:
    weight = call.constant(weight)
    if input.dim() == 2:
        return call.add(layers.Dense(weight, bias), input)
    if input.dim() != 4:
        raise NoRuleError("linear on a sequence of tokens")
    # Applied at each position of a channels-last map, as in ConvNeXt, it is a 1×1 convolution.
    _, height, width, channels = input.shape
    source = _permuted(call, call.node(input), CHANNELS_FIRST, (channels, height, width))
    conv = layers.Conv(weight[:, :, None, None], bias, (1, 1), (0, 0), (1, 1), 1)
    return call.add(layers.Permute(CHANNELS_LAST), call.add(conv, source, shape=(len(weight), height, width)))


@translates("batch_norm")
def _batch_norm(
    call: Call,
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> int:
    if training:
        raise NoRuleError("batch_norm without running statistics")
    scale = call.constant(weight, 1) / (call.constant(running_var) + eps).sqrt()
    shift = call.constant(bias) - call.constant(running_mean) * scale
    return _channel_affine(call, call.node(input), scale, shift)


def _channel_affine(call: Call, source: int, scale: Tensor, shift: Tensor) -> int:
    shape = (-1, *[1] * (call.output.dim() - 2))
    return call.add(layers.Affine(scale.view(shape), shift.view(shape)), source)


@translates("layer_norm")
def _layer_norm(
    call: Call, input: Tensor, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> int:
    standard = call.add(layers.Standardise(call.replay(normalized_shape, eps=eps)), input)
    return call.add(layers.Affine(call.constant(weight, 1), call.constant(bias)), standard)


@translates("group_norm")
def _group_norm(
    call: Call, input: Tensor, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> int:
    standard = call.add(layers.Standardise(call.replay(num_groups, eps=eps)), input)
    return _channel_affine(call, standard, call.constant(weight, 1), call.constant(bias))


@translates("instance_norm")
def _instance_norm(
    call: Call,
    input: Tensor,
    *,
    use_input_stats: bool,
    running_mean: Any,
    running_var: Any,
    momentum: float,
    **rest: Any,
) -> int:
    if not use_input_stats:
        return _batch_norm(call, input, running_mean, running_var, **rest)
    grouped = Call(call.graph, F.group_norm, call.output, 0)
    return _group_norm(grouped, input, input.shape[1], **rest)


@translates("local_response_norm")
def _local_response_norm(call: Call, input: Tensor, *args: Any, **kwargs: Any) -> int:
    return call.add(layers.Activation(call.replay(*args, **kwargs)), input)


GATING = {"sigmoid": 2, "hardsigmoid": 2, "relu6": 1, "hardtanh": 1, "clamp": 1, "tanh": 1}
UNBOUNDED = ("relu", "leaky_relu", "elu", "selu", "celu", "gelu", "silu", "mish", "hardswish", "softplus")


@translates(*GATING, *UNBOUNDED)
def _activation(call: Call, input: Tensor, *args: Any, inplace: bool = False, **kwargs: Any) -> int:
    if any(isinstance(value, Tensor) for value in (*args, *kwargs.values())):
        raise NoRuleError(f"{call.name} with tensor bounds")
    # By name, so that an in-place operation becomes its pure twin.
    function = getattr(torch if call.name in ("sigmoid", "tanh", "clamp") else F, call.name)
    activation = layers.Activation(lambda x: function(x, *args, **kwargs), gating=GATING.get(call.name, 0))
    return call.add(activation, input)


@translates("prelu")
def _prelu(call: Call, input: Tensor, weight: Tensor) -> int:
    slope = call.constant(weight).detach()
    return call.add(layers.Activation(lambda x: F.prelu(x, slope.to(x))), input)


@translates("softmax", "log_softmax")
def _softmax(call: Call, input: Tensor, *args: Any, **kwargs: Any) -> int:
    return call.add(layers.Probabilities(call.replay(*args, **kwargs)), input)


@translates("dropout", "dropout1d", "dropout2d", "alpha_dropout")
def _dropout(call: Call, input: Tensor, p: float = 0.5, training: bool = True, **_: Any) -> int:
    if training and p > 0:
        raise NoRuleError("dropout that stays on in evaluation")
    return call.node(input)


@translates("contiguous", "clone", "detach", "data", "to", "float", "half", "double", "type_as")
def _unchanged(call: Call, input: Tensor, *_: Any, **__: Any) -> int:
    if not call.output.is_floating_point():
        raise NoRuleError("conversion to whole numbers")
    return call.node(input)


@translates("add", "iadd", "radd")
def _add(call: Call, input: Any, other: Any, *, alpha: float = 1) -> int:
    if not call.graph.follows(other):
        return call.add(layers.Affine(call.constant(1), alpha * call.constant(other)), input)
    term = call.node(other)
    if alpha != 1:
        term = call.add(layers.Affine(call.constant(alpha), call.constant(0)), term)
    if not call.graph.follows(input):
        return call.add(layers.Affine(call.constant(1), call.constant(input)), term)
    if input.shape != other.shape:
        raise NoRuleError("add of activations of different shapes")
    return call.add(layers.Add(), input, term)


@translates("sub", "isub")
def _subtract(call: Call, input: Any, other: Any, *, alpha: float = 1) -> int:
    return _add(call, input, other, alpha=-alpha)


@translates("div", "truediv", "itruediv", "idiv")
def _divide(call: Call, input: Tensor, other: Any) -> int:
    if call.graph.follows(other):
        raise NoRuleError("div by activations")
    return _multiply(call, input, 1 / call.constant(other))


@translates("mul", "imul", "rmul")
def _multiply(call: Call, input: Any, other: Any) -> int:
    if not call.graph.follows(input):
        input, other = other, input
    if not call.graph.follows(other):
        return call.add(layers.Affine(call.constant(other), call.constant(0)), input)
    signal, gate = sorted((input, other), key=lambda factor: _gating(call, call.node(factor)))
    if (
        _gating(call, call.node(signal)) == _gating(call, call.node(gate))
        or signal.shape != call.output.shape
    ):
        raise NoRuleError("mul of two activations, neither of which is a gate")
    return call.add(layers.Gate(), signal, gate)


def _gating(call: Call, number: int) -> int:
    node = call.graph.nodes[number]
    if isinstance(node.layer, layers.Reshape | layers.Permute | layers.Select | layers.Affine):
        return _gating(call, node.inputs[0])
    return node.layer.gating if isinstance(node.layer, layers.Activation) else 0


@translates("avg_pool2d", "adaptive_avg_pool2d", "mean", "sum")
def _average(call: Call, input: Tensor, *args: Any, **kwargs: Any) -> int:
    return call.add(layers.Average(call.replay(*args, **kwargs)), input)


@translates("max_pool2d", "adaptive_max_pool2d")
def _max_pool(call: Call, input: Tensor, *args: Any, return_indices: bool = False, **kwargs: Any) -> int:
    pool = getattr(F, call.name)
    return call.add(layers.MaxPool(lambda x: pool(x, *args, **kwargs, return_indices=True)), input)


@translates("amax")
def _spatial_max(call: Call, input: Tensor, dim: Any, keepdim: bool = False) -> int:
    if input.dim() != 4 or isinstance(dim, int) or {axis % 4 for axis in dim} != {2, 3}:
        raise NoRuleError("amax over other axes than height and width")
    pool = layers.MaxPool(partial(F.adaptive_max_pool2d_with_indices, output_size=1))
    return call.add(
        layers.Reshape(call.output.shape[1:]), call.add(pool, input, shape=(input.shape[1], 1, 1))
    )


@translates("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "view_as", "reshape_as")
def _reshape(call: Call, input: Tensor, *_: Any, **__: Any) -> int:
    return call.add(layers.Reshape(call.output.shape[1:]), input)


@translates("permute", "transpose", "movedim")
def _permute(call: Call, input: Tensor, *args: Any, **kwargs: Any) -> int:
    # Axis n of this probe has length n + 2, so the result's shape spells out the order.
    probe = torch.empty(tuple(range(2, input.dim() + 2)), device="meta")
    order = tuple(size - 2 for size in call.function(probe, *args, **kwargs).shape)
    if order[0] != 0:
        raise NoRuleError(f"{call.name} of the batch axis")
    return _permuted(call, call.node(input), order, call.output.shape[1:])


def _permuted(call: Call, source: int, order: tuple[int, ...], shape: Sequence[int]) -> int:
    before = call.graph.nodes[source]
    if isinstance(before.layer, layers.Permute) and before.layer.undo == order:
        return before.inputs[0]
    return call.add(layers.Permute(order), source, shape=shape)


@translates("cat", "concat", "concatenate")
def _concatenate(call: Call, tensors: Sequence[Tensor], dim: int = 0, axis: int = 0) -> int:
    return call.add(layers.Concatenate(dim or axis), *tensors)


@translates(
    "getitem", "narrow", "pad", "pixel_shuffle", "pixel_unshuffle", "channel_shuffle", "repeat", "flip"
)
def _select(call: Call, input: Tensor, *args: Any, **kwargs: Any) -> int:
    indices = [part for value in args for part in (value if isinstance(value, tuple) else [value])]
    if any(isinstance(part, Tensor) for part in indices):
        raise NoRuleError("indexing with a tensor")
    return call.add(layers.Select(call.replay(*args, **kwargs)), input)


@translates("expand", "expand_as")
def _expand(call: Call, input: Tensor, *_: Any) -> int:
    shape = call.output.shape[1:]
    return call.add(layers.Select(lambda x: x.expand(-1, *shape)), input)


@translates("chunk", "split")
def _split(call: Call, input: Tensor, *args: Any, **kwargs: Any) -> int:
    split, position = call.replay(*args, **kwargs), call.position
    return call.add(layers.Select(lambda x: split(x)[position]), input)


@translates("interpolate")
def _interpolate(call: Call, input: Tensor, *args: Any, **kwargs: Any) -> int:
    copies = kwargs["mode"].startswith("nearest")
    return call.add((layers.Select if copies else layers.Average)(call.replay(*args, **kwargs)), input)
