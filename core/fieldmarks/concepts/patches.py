"""A small space in which the patches of a class's photos are compared."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fieldmarks.arrays import Array

if TYPE_CHECKING:
    from torch import Tensor

FITTED_PATCHES = 1024


def layer_scales(activations: "Tensor", widths: list[int]) -> "Tensor":
    """`[channels]`, for `[n, channels, ...]`: factors that make each layer count the same."""
    import torch

    layers = activations.split(widths, 1)
    return torch.cat([(1 / layer.std().clamp(min=1e-12)).expand(layer.shape[1]) for layer in layers])


@dataclass(frozen=True)
class PatchSpace:
    """The main axes of the neurons' activations, with each layer counting the same."""

    scales: Array  # [channels]
    mean: Array  # [channels]
    axes: Array  # [channels, dimensions]

    @classmethod
    def fit(cls, batches: list["Tensor"], widths: list[int], dimensions: int) -> "PatchSpace":
        """`batches` are `[images, channels, h, w]`, and `widths` the channels of each layer."""
        import torch

        generator, each = torch.Generator().manual_seed(0), FITTED_PATCHES // len(batches)
        samples = []
        for batch in batches:
            chosen = torch.randperm(batch[:, 0].numel(), generator=generator)[:each].to(batch.device)
            samples.append(batch.flatten(2)[chosen // batch[0, 0].numel(), :, chosen % batch[0, 0].numel()])
        patches = torch.cat(samples)
        patches = patches * (scales := layer_scales(patches, widths))
        centred = patches - (mean := patches.mean(0))
        # There are fewer patches than channels, as a rule, so their eigenproblem is the smaller.
        strengths, vectors = (part.to(centred) for part in torch.linalg.eigh((centred @ centred.T).cpu()))
        kept = vectors[:, strengths >= 1e-6 * strengths[-1]].flip(1)[:, :dimensions]
        axes = torch.nn.functional.normalize(centred.T @ kept, dim=0)
        return cls(*(part.cpu().numpy() for part in (scales, mean, axes)))

    def __call__(self, activations: "Tensor") -> "Tensor":
        """`[images, channels, h, w]` → `[images, dimensions, h, w]`."""
        scales, mean, axes = (activations.new_tensor(part) for part in (self.scales, self.mean, self.axes))
        projected = activations.flatten(2).mT @ (axes * scales[:, None]) - mean @ axes
        return projected.mT.unflatten(2, activations.shape[2:])
