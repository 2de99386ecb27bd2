"""Turn recorded nodes into the graph that the rules expect."""

from collections import Counter
from dataclasses import replace

from fieldmarks.errors import UnsupportedModelError
from fieldmarks.relevance.layers import (
    Activation,
    Add,
    Affine,
    Conv,
    Dense,
    FirstConv,
    Probabilities,
    Reshape,
    Weighted,
)
from fieldmarks.relevance.network import Node


def simplify(nodes: list[Node]) -> list[Node]:
    nodes = _dense_head(_flat_start(_needed(_fold_affines(_needed(nodes)))))
    if not any(isinstance(node.layer, Conv) for node in nodes):
        raise UnsupportedModelError("The model has no convolution, so it has no neurons to map.")
    return _unique_names(nodes)


def up_to_logits(nodes: list[Node]) -> list[Node]:
    """The nodes without a final softmax or sigmoid."""
    end = len(nodes)
    while nodes[end - 1].inputs == (end - 2,) and _squashes_or_reshapes(nodes[end - 1]):
        end -= 1
    for node in nodes[:end]:
        if isinstance(node.layer, Probabilities):
            where = node.name or "the model's forward"
            raise UnsupportedModelError(f"There is no relevance rule for: softmax (in {where}).")
    return [*nodes[:end], Node("logits", Reshape(nodes[-1].shape), (end - 1,), nodes[-1].shape)]


def _squashes_or_reshapes(node: Node) -> bool:
    is_sigmoid = isinstance(node.layer, Activation) and node.layer.gating == 2
    return is_sigmoid or isinstance(node.layer, Probabilities | Reshape)


def needed_by(nodes: list[Node], last: int) -> set[int]:
    needed = {0, last}
    for number in reversed(range(last + 1)):
        if number in needed:
            needed.update(nodes[number].inputs)
    return needed


def _needed(nodes: list[Node]) -> list[Node]:
    """Only the nodes that the last one depends on, numbered afresh."""
    needed = needed_by(nodes, len(nodes) - 1)
    new = {old: number for number, old in enumerate(sorted(needed))}
    return [replace(nodes[old], inputs=tuple(new[source] for source in nodes[old].inputs)) for old in new]


def _fold_affines(nodes: list[Node]) -> list[Node]:
    """Fold batch norm and the like into the weights before them, where nothing else reads those."""
    readers = Counter(source for node in nodes for source in node.inputs)
    moved: dict[int, int] = {}
    for number, node in enumerate(nodes):
        node.inputs = tuple(moved.get(source, source) for source in node.inputs)
        if not isinstance(node.layer, Affine):
            continue
        (source,) = node.inputs
        before = nodes[source]
        if isinstance(before.layer, Weighted) and readers[source] == 1 and before.shape == node.shape:
            constants = [value.expand(1, *node.shape)[0] for value in (node.layer.scale, node.layer.shift)]
            # A stride of zero means that the constant is only broadcast along that axis.
            if all(
                size == 1 or step == 0
                for c in constants
                for size, step in zip(c.shape[1:], c.stride()[1:], strict=True)
            ):
                before.layer.absorb(*(c.reshape(len(c), -1)[:, 0] for c in constants))
                moved[number], readers[source] = source, readers[number]
    return nodes


def _flat_start(nodes: list[Node]) -> list[Node]:
    after_weights = [False]
    for node in nodes[1:]:
        after = any(after_weights[source] for source in node.inputs)
        if isinstance(node.layer, Conv) and not after:
            node.layer = FirstConv(node.layer.weight, node.layer.bias, *node.layer.geometry)
        after_weights.append(after or isinstance(node.layer, Weighted))
    return nodes


def _dense_head(nodes: list[Node]) -> list[Node]:
    """Treat a classifier written as convolutions, as in timm's VGG, as the dense layers that it is."""
    start = len(nodes)
    while start > 1 and _in_head(nodes, nodes[start - 1]):
        start -= 1
    result, new = nodes[:start], list(range(start))
    for node in nodes[start:]:
        inputs = tuple(new[source] for source in node.inputs)
        if isinstance(node.layer, Conv):
            weight = node.layer.weight.flatten(1)
            result.append(Node(node.name, Reshape(weight.shape[1:]), inputs, weight.shape[1:]))
            result.append(Node(node.name, Dense(weight, node.layer.bias), (len(result) - 1,), node.shape[:1]))
            result.append(Node(node.name, Reshape(node.shape), (len(result) - 1,), node.shape))
        else:
            result.append(replace(node, inputs=inputs))
        new.append(len(result) - 1)
    return result


def _in_head(nodes: list[Node], node: Node) -> bool:
    if type(node.layer) is Conv:
        covers_input = node.layer.weight.shape[1:] == nodes[node.inputs[0]].shape
        return covers_input and node.shape[1:] == (1, 1) and node.layer.geometry[1] == (0, 0)
    return not isinstance(node.layer, Add | FirstConv)


def _unique_names(nodes: list[Node]) -> list[Node]:
    """A convolution that runs again is `name#2`, so that each run has neurons of its own."""
    runs: Counter[str] = Counter()
    for node in nodes:
        if isinstance(node.layer, Conv):
            name = node.name or "conv"
            runs[name] += 1
            node.name = name if runs[name] == 1 else f"{name}#{runs[name]}"
    return nodes
