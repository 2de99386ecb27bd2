"""A model as a plain graph of layers that have rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor, nn

from fieldmarks.errors import FieldmarksError
from fieldmarks.relevance.layers import (
    Activation,
    Add,
    Affine,
    Concatenate,
    Conv,
    FirstConv,
    Gate,
    Layer,
    Standardise,
)

Neuron = tuple[str, int]
INPUT = 0


@dataclass
class Node:
    name: str
    layer: Layer
    inputs: tuple[int, ...]
    shape: tuple[int, ...]


class Network(nn.Module):
    """Nodes in running order. Node 0 is the image and the last one holds the logits."""

    def __init__(self, nodes: Sequence[Node], *, fingerprint: str = "", logit_change: float = 0) -> None:
        """`fingerprint` stands for the model's weights and steps; `logit_change` is our error on it."""
        super().__init__()
        self.fingerprint = fingerprint
        self.logit_change = logit_change
        self.nodes = list(nodes)
        self.layers = nn.ModuleList(node.layer for node in nodes)
        self.last_use = {source: number for number, node in enumerate(nodes) for source in node.inputs}

    def forward(self, images: Tensor) -> Tensor:
        return self.run(images)

    def run(self, value: Tensor, *, start: int = INPUT, stop: int = -1) -> Tensor:
        """Node `stop`'s output, given node `start`'s. `start` must be one of `cuts`."""
        stop %= len(self.nodes)
        values = {start: value}
        for number in range(start + 1, stop + 1):
            node = self.nodes[number]
            values[number] = node.layer(*(values[source] for source in node.inputs))
            for source in set(node.inputs):
                if self.last_use[source] == number:
                    del values[source]
        return values[stop]

    def trace(self, images: Tensor) -> list[Tensor]:
        """The output of every node."""
        values = [images]
        for node in self.nodes[1:]:
            values.append(node.layer(*(values[source] for source in node.inputs)))
        return values

    @cached_property
    def convolutions(self) -> dict[str, int]:
        """Name → node, for the convolutions that relevance reaches. Their channels are the neurons."""
        reached = {len(self.nodes) - 1}
        for number, node in reversed(list(enumerate(self.nodes))):
            if number in reached:
                reached.update(node.inputs[:1] if isinstance(node.layer, Gate) else node.inputs)
        return {self.nodes[n].name: n for n in sorted(reached) if isinstance(self.nodes[n].layer, Conv)}

    @cached_property
    def neurons(self) -> list[Neuron]:
        layers = self.convolutions.items()
        return [(name, channel) for name, n in layers for channel in range(self.nodes[n].shape[0])]

    def locate(self, neuron: Neuron) -> int:
        name, channel = neuron
        if name not in self.convolutions:
            known = ", ".join(list(self.convolutions)[:5])
            raise FieldmarksError(f"The model has no convolution {name!r}. Its first ones are {known}.")
        channels = self.nodes[self.convolutions[name]].shape[0]
        if not 0 <= channel < channels:
            raise FieldmarksError(f"{name} has channels 0 to {channels - 1}, not {channel}.")
        return self.convolutions[name]

    @cached_property
    def first_layers(self) -> set[str]:
        return {node.name for node in self.nodes if isinstance(node.layer, FirstConv)}

    @cached_property
    def shortcuts(self) -> set[str]:
        """The convolutions that alone make up the short side of a residual addition."""
        found = set()
        for node in self.nodes:
            if isinstance(node.layer, Add):
                for side, other in (node.inputs, node.inputs[::-1]):
                    short = self.nodes[side]
                    if isinstance(short.layer, Conv) and self._depth[side] < self._depth[other]:
                        found.add(short.name)
        return found

    @cached_property
    def _depth(self) -> list[int]:
        depth = [0]
        for node in self.nodes[1:]:
            depth.append(max(depth[source] for source in node.inputs) + isinstance(node.layer, Conv))
        return depth

    @cached_property
    def has_unfolded_norms(self) -> bool:
        nodes = zip(self.nodes, self._depth, strict=True)
        return any(depth > 0 and isinstance(node.layer, Affine | Standardise) for node, depth in nodes)

    @cached_property
    def stem(self) -> int | None:
        """The first convolution, if it is the only one and sees the pixels where they are."""
        for number, node in enumerate(self.nodes[1:], 1):
            if node.inputs != (number - 1,) or self.last_use[number - 1] != number:
                break
            if isinstance(node.layer, FirstConv):
                return number
            if not isinstance(node.layer, Affine | Activation):
                break
        return None

    @cached_property
    def cuts(self) -> list[int]:
        """The feature maps that everything later depends on alone, so the network can be cut there."""
        found, needed_until = [], 0
        for number, node in enumerate(self.nodes[:-1]):
            is_feature_map = len(node.shape) == 3 and min(node.shape[1:]) > 1 and self._depth[number] > 0
            if needed_until <= number and is_feature_map:
                found.append(number)
            needed_until = max(needed_until, self.last_use[number])
        return found

    @cached_property
    def cut_layers(self) -> dict[str, int]:
        """Name → node, for the cuts that end a block or follow an activation.

        A basis can be learned there.
        """
        found: dict[str, int] = {}
        for number in self.cuts:
            node = self.nodes[number]
            is_finished = not isinstance(self.nodes[number + 1].layer, Activation)
            is_channels_first = node.shape[1] == node.shape[2]
            if (
                isinstance(node.layer, Activation | Add | Concatenate | Conv)
                and is_finished
                and is_channels_first
            ):
                name = node.name or "forward"
                runs = sum(other.partition("#")[0] == name for other in found)
                found[f"{name}#{runs + 1}" if runs else name] = number
        return found

    @cached_property
    def middle(self) -> int:
        """The last feature map before the final loss of resolution: it knows parts and their places."""
        candidates = self.cuts or [max(self.convolutions.values())]
        coarsest = min(self.nodes[number].shape[1] for number in candidates)
        wide_enough = [n for n in candidates if self.nodes[n].shape[1] > max(coarsest, 7)]
        return (wide_enough or candidates)[-1]
