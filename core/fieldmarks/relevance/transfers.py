"""The linear steps from which every relevance rule is built.

For one image a rule is a fixed linear map. Each step takes a batch of maps, `[maps, ...]`: any number for one
image, or one for each of the images that it was built for.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.grad import conv2d_input

Pair = tuple[int, int]


def entries(batch: Tensor) -> Tensor:
    """`[n, channels, ...]` → `[n, entries]`, channels last. All entry numbers count in this order."""
    return batch.movedim(1, -1).flatten(1)


def from_entries(flat: Tensor, shape: tuple[int, ...]) -> Tensor:
    return flat.reshape(-1, *shape[1:], shape[0]).movedim(-1, 1)


def entry_numbers(shape: tuple[int, ...], device: torch.device | str = "cpu") -> Tensor:
    """`[1, *shape]`: each entry holds its own number."""
    return from_entries(torch.arange(torch.Size(shape).numel(), device=device), shape)


@dataclass(frozen=True)
class Scale:
    factor: Tensor

    def __call__(self, relevance: Tensor) -> Tensor:
        return relevance * self.factor


@dataclass(frozen=True)
class Product:
    weight: Tensor

    def __call__(self, relevance: Tensor) -> Tensor:
        return relevance @ self.weight


@dataclass(frozen=True)
class View:
    """Each input entry takes the relevance of one output entry."""

    take: Callable[[Tensor], Tensor]

    def __call__(self, relevance: Tensor) -> Tensor:
        return self.take(relevance)


@dataclass(frozen=True)
class Scatter:
    """Each output entry hands its relevance to the input entry that `index` names."""

    index: Tensor
    shape: tuple[int, ...]

    def __call__(self, relevance: Tensor) -> Tensor:
        flat = entries(relevance)
        total = flat.new_zeros(len(flat), torch.Size(self.shape).numel())
        if flat.is_cpu:
            return from_entries(total.scatter_add_(1, self.index.expand_as(flat), flat), self.shape)
        # On a GPU, `scatter_add_` adds in any order, and this in a fixed one. On a CPU it is the reverse.
        if len(self.index) > 1:
            rows = torch.arange(len(flat), device=flat.device)[:, None]
            return from_entries(total.index_put_((rows, self.index), flat, accumulate=True), self.shape)
        total = total.view(total.shape[::-1]).index_put_((self.index.flatten(),), flat.T, accumulate=True)
        return from_entries(total.T, self.shape)


@dataclass(frozen=True)
class Spread:
    """Each input gets Σ relevance × max(0, sign × weight × `factor`), where `factor` has the input's shape.

    Without `signs`, which have the output's shape, the weights and the factor must not be negative.
    """

    weight: Tensor
    factor: Tensor
    stride: Pair = (1, 1)
    padding: Pair = (0, 0)
    dilation: Pair = (1, 1)
    groups: int = 1
    signs: Tensor | None = None

    def __call__(self, relevance: Tensor) -> Tensor:
        relevance = relevance.contiguous(memory_format=torch.channels_last)
        if self.signs is None:
            return self._transposed(self.weight, relevance).mul_(self.factor)
        # max(0, z) = (z + |z|) / 2: two convolutions, not four.
        signed = self._transposed(self.weight, relevance * self.signs).mul_(self.factor / 2)
        return signed.addcmul_(self._transposed(self.weight.abs(), relevance), self.factor.abs(), value=0.5)

    def _transposed(self, weight: Tensor, relevance: Tensor) -> Tensor:
        shape = (len(relevance), *self.factor.shape[1:])
        return conv2d_input(shape, weight, relevance, self.stride, self.padding, self.dilation, self.groups)


@dataclass(frozen=True)
class Transposed:
    """The transpose of any linear function of a `[n, *shape]` batch."""

    function: Callable[[Tensor], Tensor]
    shape: tuple[int, ...]

    def __call__(self, relevance: Tensor) -> Tensor:
        with torch.enable_grad():
            probe = relevance.new_zeros(len(relevance), torch.Size(self.shape).numel())
            probe = from_entries(probe, self.shape).requires_grad_()
            return torch.autograd.grad(self.function(probe), probe, relevance)[0]


@dataclass(frozen=True)
class SumChannels:
    def __call__(self, relevance: Tensor) -> Tensor:
        return relevance.sum(1, keepdim=True)


Transfer = Scale | Product | View | Scatter | Spread | Transposed | SumChannels

# The position of the layer's input that receives the relevance, and the steps that lead there.
Route = tuple[int, list[Transfer]]


def for_image(transfer: Transfer, number: int) -> Transfer:
    """The part that belongs to one of the images that it was built for."""
    held = {name: getattr(transfer, name, None) for name in ("factor", "index", "signs")}
    own = {name: one[number : number + 1] for name, one in held.items() if one is not None and len(one) > 1}
    return replace(transfer, **own)
