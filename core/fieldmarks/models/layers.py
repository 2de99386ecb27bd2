"""The places in a model where its activations lie on a grid over the image."""

from dataclasses import dataclass
from math import sqrt
from typing import Literal

import torch
from torch import Tensor

from fieldmarks.models.operations import ACTIVATIONS, AFFINE, COPIES, JOINS, SUMS
from fieldmarks.models.tape import IMAGES, Step, Tape

MOST_EXTRA_TOKENS = 8  # class, distillation and register tokens
COARSE_SIDE = 7  # a grid of this size says little about where in the object a part lies


@dataclass(frozen=True)
class Grid:
    """How a tensor holds `[channels, height, width]` values for each image."""

    order: Literal["channels first", "channels last", "tokens"]
    shape: tuple[int, int, int]
    extra_tokens: int = 0  # those before the patches' own

    @classmethod
    def of(cls, shape: tuple[int, ...], images: tuple[int, ...]) -> "Grid | None":
        """For a tensor's shape and that of the batch of images. None if it is no grid over them."""
        aspect = images[-2] / images[-1]

        def fits(height: int, width: int) -> bool:
            slack = 0 if aspect == 1 else 1 + max(aspect, 1)  # strides round each side on its own
            return min(height, width) > 1 and abs(height - aspect * width) <= slack

        if shape[:1] != images[:1]:
            return None
        if len(shape) == 4 and fits(*shape[2:]):
            return cls("channels first", (shape[1], shape[2], shape[3]))
        if len(shape) == 4 and fits(*shape[1:3]):
            return cls("channels last", (shape[3], shape[1], shape[2]))
        for extra in range(min(MOST_EXTRA_TOKENS, shape[1] - 1) + 1) if len(shape) == 3 else ():
            width = max(1, round(sqrt((shape[1] - extra) / aspect)))
            height, rest = divmod(shape[1] - extra, width)
            if not rest and fits(height, width):
                return cls("tokens", (shape[2], height, width), extra)
        return None

    def patches(self, values: Tensor) -> Tensor:
        """The model's tensor as `[images, channels, height, width]`."""
        if self.order == "tokens":
            values = values[:, self.extra_tokens :].unflatten(1, self.shape[1:])
        return values if self.order == "channels first" else values.movedim(-1, 1)

    def in_own_order(self, patches: Tensor, extra_tokens: Tensor | None = None) -> Tensor:
        """The inverse of `patches`. The extra tokens are each image's, or one set for all."""
        values = patches if self.order == "channels first" else patches.movedim(1, -1)
        values = values.flatten(1, 2) if self.order == "tokens" else values
        if not self.extra_tokens:
            return values
        assert extra_tokens is not None, "a layer with a class token can't do without it"
        return torch.cat([extra_tokens.expand(len(values), -1, -1), values], 1)


@dataclass(frozen=True)
class Layer:
    value: int  # on the model's tape
    grid: Grid
    is_cut: bool  # whether all that comes later depends on it alone, so that the model has a head after it


def find_layers(tape: Tape, logits: int) -> dict[str, Layer]:
    """The finished results of convolutions, activations and blocks, in running order.

    Each is named after its module. A module's second cut is `name#2`, and one that is no cut `name@1`.
    """
    steps = [step for step in tape.steps_for([logits]) if step.outputs[0] in tape.from_images]
    last_use = {value: position for position, step in enumerate(steps) for value in step.inputs}
    layers: dict[str, Layer] = {}
    needed_until, owner, has_weights = last_use.get(IMAGES, 0), None, False
    for position, step in enumerate(steps):
        value, is_cut = step.outputs[0], needed_until <= position and len(step.outputs) == 1
        needed_until = max(needed_until, *(last_use.get(output, 0) for output in step.outputs))
        has_weights |= step.name in ("conv2d", "linear")
        if not (owner and _continues(tape, step, owner, steps[position - 1])):
            owner = step if _starts_layer(tape, step) else None
        following = steps[position + 1] if position + 1 < len(steps) else None
        if owner is None or not has_weights or following is None:
            continue
        if following.name in ACTIVATIONS or _continues(tape, following, owner, step):
            continue
        if grid := Grid.of(tape.shapes[value], tape.shapes[IMAGES]):
            layers[_unused_name(owner.module or "forward", is_cut, layers)] = Layer(value, grid, is_cut)
    return layers


def middle_layer(layers: dict[str, Layer]) -> str:
    """The last layer before the final loss of resolution: it knows parts, and where they lie."""
    names = [name for name, layer in layers.items() if layer.is_cut] or list(layers)
    side = part_side([layers[name].grid for name in names])
    names = [name for name in names if layers[name].grid.shape[1] == side]
    # A plain transformer loses no resolution, and its last layers serve the class token.
    return names[len(names) * 3 // 4 if layers[names[-1]].grid.extra_tokens else -1]


def part_side(grids: list[Grid]) -> int:
    """The height of the last grid before the final loss of resolution."""
    sides = [grid.shape[1] for grid in grids]
    return ([side for side in sides if side > max(min(sides), COARSE_SIDE)] or sides)[-1]


def _starts_layer(tape: Tape, step: Step) -> bool:
    is_sum = step.name in SUMS and len(tape.image_inputs(step)) > 1
    return is_sum or step.name in ACTIVATIONS | JOINS or step.name == "conv2d"


def _continues(tape: Tape, step: Step, owner: Step, previous: Step) -> bool:
    """Whether the step only finishes the layer, as a batch norm does a convolution."""
    finishing = COPIES | AFFINE if owner.name == "conv2d" else COPIES
    return step.name in finishing and tape.image_inputs(step) == [previous.outputs[0]]


def _unused_name(module: str, is_cut: bool, taken: dict[str, Layer]) -> str:
    names = (f"{module}{'#' if is_cut else '@'}{run}".removesuffix("#1") for run in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
