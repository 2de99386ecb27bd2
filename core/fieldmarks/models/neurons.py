"""The layers whose channels are a model's neurons for one-pass maps, chosen without asking the user."""

from collections import Counter
from math import ceil

from fieldmarks.models.layers import Grid, Layer, find_layers, part_side
from fieldmarks.models.operations import ACTIVATIONS, GATES, PRODUCTS, TURNS, WEIGHTED
from fieldmarks.models.tape import IMAGES, Step, Tape

# Of the layers on the grid that shows parts. Earlier ones know textures, and gave less pure components.
LATE_SHARE, FEWEST_LAYERS = 0.6, 4
# A recipe's usual number of neurons. With fewer, each answers to several things, so coarser layers join in.
FEWEST_CHANNELS = 300
MOST_CHANNELS = 12_288  # bounds the memory


def neuron_layers(tape: Tape, logits: int) -> dict[str, Layer]:
    """The late activation functions on the grid that shows parts, the earliest first.

    Each is named after its module, and a module's second is `name#2`.
    """
    steps = [step for step in tape.steps_for([logits]) if step.outputs[0] in tape.from_images]
    layers, runs = {}, Counter[str]()
    for step in steps:
        if step.name in ACTIVATIONS or _is_gated_unit(tape, step):
            name = (step.module or "forward") + ("" if step.name in ACTIVATIONS else " product")
            runs[name] += 1
            grid = Grid.of(tape.shapes[step.outputs[0]], tape.shapes[IMAGES])
            if grid and step.name not in GATES:
                layers[f"{name}#{runs[name]}".removesuffix("#1")] = Layer(step.outputs[0], grid, False)
    layers, turned = layers or find_layers(tape, logits), _of_turned_images(tape, steps)
    layers = {name: layer for name, layer in layers.items() if layer.value not in turned} or layers
    if not layers:
        return {}
    side, depth = part_side([layer.grid for layer in layers.values()]), _relative_depths(steps)
    names = [name for name, layer in layers.items() if layer.grid.shape[1] == side]
    shape = layers[names[-1]].grid.shape[1:]
    names = sorted(
        (name for name in names if layers[name].grid.shape[1:] == shape),
        key=lambda name: depth[layers[name].value],
    )
    names = names[-max(FEWEST_LAYERS, ceil(LATE_SHARE * len(names))) :]
    while len(names) > FEWEST_LAYERS and sum(layers[name].grid.shape[0] for name in names) > MOST_CHANNELS:
        names.pop(0)
    if is_narrow({name: layers[name] for name in names}):
        names += [name for name, layer in layers.items() if 1 < layer.grid.shape[1] < side]
    return {name: layers[name] for name in names}


def is_narrow(layers: dict[str, Layer]) -> bool:
    """Whether these `neuron_layers` have too few channels on the grid that shows parts."""
    shapes = [layer.grid.shape for layer in layers.values()]
    return sum(shape[0] for shape in shapes if shape[1:] == shapes[0][1:]) < FEWEST_CHANNELS


def _is_gated_unit(tape: Tape, step: Step) -> bool:
    """As in SwiGLU, or a swish that is written out."""
    factors = tape.image_inputs(step)
    return step.name in PRODUCTS and len(factors) == 2 and tape.shapes[factors[0]] == tape.shapes[factors[1]]


def _of_turned_images(tape: Tape, steps: list[Step]) -> set[int]:
    """Values that come from a mirrored or turned copy of the image, whose grid doesn't lie over the photo."""
    pixels, turned = {IMAGES}, set[int]()
    for step in steps:
        sources = set(tape.image_inputs(step))
        if sources <= pixels and step.name not in WEIGHTED:
            pixels.update(step.outputs)
        if (sources and sources <= turned) or (sources <= pixels and step.name in TURNS):
            turned.update(step.outputs)
    return turned


def _relative_depths(steps: list[Step]) -> dict[int, float]:
    """From 0 at the image to 1 at the logits, along each value's own path. So an ensemble's are level."""
    before, after = Counter[int](), Counter[int]()
    for step in steps:
        for value in step.outputs:
            before[value] = 1 + max(before[source] for source in step.inputs)
    for step in reversed(steps):
        for source in step.inputs:
            after[source] = max(after[source], *(1 + after[value] for value in step.outputs))
    return {value: depth / (depth + after[value]) for value, depth in before.items()}
