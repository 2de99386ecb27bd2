"""Conditional relevance maps of a plain module."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fieldmarks.errors import FieldmarksError

if TYPE_CHECKING:
    from torch import Tensor, nn


def conditional_maps(
    module: "nn.Module",
    image: "Tensor",
    target: int,
    neurons: Sequence[tuple[str, int]],
    *,
    output: str | int | None = None,
) -> "Tensor":
    """Signed `[neurons, H, W]` maps, as zennit-crp's `EpsilonPlusFlat` gives them, on the module's device.

    `image` is one normalised `[channels, H, W]` tensor, `target` an output's index, and a neuron is
    `(name of a convolution, channel)`. `output` is as for `open_study`.
    Nothing is stored, and the module is left as it was.
    """
    from fieldmarks.models.readout import scores_name
    from fieldmarks.relevance.capture import evaluating, prepare
    from fieldmarks.relevance.explanation import RULES, Explanation

    if image.dim() != 3 or not image.is_floating_point():
        raise FieldmarksError(
            f"The image must be a float tensor [channels, H, W], not {image.dtype} {list(image.shape)}."
        )
    with evaluating(module):
        name = scores_name(module, image, None if output is None else str(output))
    network = prepare(module, tuple(image.shape), name)
    image = image.detach().to(next(network.parameters()))
    return Explanation(network, image, int(target), RULES["epsilon-plus-flat"]).maps(
        [(name, int(channel)) for name, channel in neurons]
    )
