"""A model as a plain graph of layers that have rules."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor, nn

from fieldmarks.errors import FieldmarksError
from fieldmarks.relevance.layers import (
    Activation,
    Add,
    Affine,
    Conv,
    FirstConv,
    Gate,
    Layer,
    Permute,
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

    def __init__(self, nodes: Sequence[Node], *, digest: str = "") -> None:
        """`digest` is of the recorded steps and weights. Format 1 knew a module in memory by it."""
        super().__init__()
        self.digest = digest
        self.nodes = list(nodes)
        self.layers = nn.ModuleList(node.layer for node in nodes)
        self.last_use = {source: number for number, node in enumerate(nodes) for source in node.inputs}

    def forward(self, images: Tensor) -> Tensor:
        return self.trace(images)[-1]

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
        if (number := self.convolutions.get(name) or self.activations.get(name)) is None:
            known = ", ".join(list(self.convolutions)[:5])
            raise FieldmarksError(f"The model has no convolution {name!r}. Its first ones are {known}.")
        channels = self.nodes[number].shape[0]
        if not 0 <= channel < channels:
            raise FieldmarksError(f"{name} has channels 0 to {channels - 1}, not {channel}.")
        return number

    @cached_property
    def activations(self) -> dict[str, int]:
        """The nodes of the activation functions, by the names that the neurons of one-pass maps have."""
        found, runs = {}, Counter[str]()
        for number, node in enumerate(self.nodes):
            if isinstance(node.layer, Activation):
                runs[name := node.name or "forward"] += 1
                # Relevance passes both unchanged, and before the permutation the channels come first.
                before = self.nodes[node.inputs[0]]
                found[f"{name}#{runs[name]}".removesuffix("#1")] = (
                    before.inputs[0] if isinstance(before.layer, Permute) else number
                )
        return found

    @cached_property
    def first_layers(self) -> set[str]:
        return {node.name for node in self.nodes if isinstance(node.layer, FirstConv)}

    @cached_property
    def skip_convolutions(self) -> set[str]:
        """The convolutions that alone make up a skip connection."""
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
