"""Where a basis's detectors fire: how often, on which patches most, and under which heatmaps."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmarks.basis.activations import Activations, checked
from fieldmarks.basis.basis import Basis
from fieldmarks.devices import exact_arithmetic


@dataclass(frozen=True, eq=False)
class Usage:
    firing: Tensor  # [D], the share of patches on which each detector fires
    explained: float  # the share of patches on which any does

    @property
    def dead(self) -> list[int]:
        """The detectors that never fire."""
        return (self.firing == 0).nonzero()[:, 0].tolist()


@dataclass(frozen=True, eq=False)
class TopPatches:
    """Each field is `[D, count]`, strongest first, with one patch per image at most."""

    distances: Tensor  # the detector fires only where this is above 0
    images: Tensor  # positions in the stream
    rows: Tensor
    columns: Tensor


def measure_usage(basis: Basis, activations: Activations) -> Usage:
    counts = torch.zeros_like(basis.thresholds, dtype=torch.int64)
    explained = patches = 0
    for batch in checked(activations):
        fires = basis.distances(batch) > 0
        counts += fires.sum((0, 2, 3))
        explained += int(fires.any(1).sum())
        patches += fires[:, 0].numel()
    return Usage(counts / patches, explained / patches)


def top_patches(basis: Basis, activations: Activations, *, count: int = 9) -> TopPatches:
    """Every detector's strongest patches, in one pass. With fewer than `count` images, one from each."""
    best = basis.thresholds.new_zeros(len(basis), 0)
    places = best.long()  # of patches, counted through the whole stream
    seen = 0
    for batch in checked(activations):
        height, width = batch.shape[2:]
        peaks, cells = basis.distances(batch).flatten(2).max(2)
        cells += torch.arange(seen, seen + len(batch), device=cells.device)[:, None] * (height * width)
        seen += len(batch)
        best, order = torch.cat([best, peaks.T], 1).topk(min(count, seen))
        places = torch.cat([places, cells.T], 1).gather(1, order)
    return TopPatches(best, places // (height * width), places // width % height, places % width)


def heatmap_overlap(basis: Basis, batches: Iterable[tuple[Tensor, Tensor]]) -> Tensor:
    """How well each detector fires where each concept's heatmaps lie: a soft IoU, `[concepts, D]`.

    A batch is activations `[images, D, h, w]` with heatmaps `[images, concepts, H, W]` of any scale.
    A heatmap's positive part is pooled to the layer's grid and scaled to its peak. An empty one leaves its
    image out for that concept.
    """
    shared = union = basis.thresholds.new_zeros(0, len(basis))
    for activations, heatmaps in batches:
        fires = (basis.distances(activations) > 0).flatten(2).float()
        height, width = activations.shape[2:]
        with exact_arithmetic():
            heat = F.adaptive_avg_pool2d(heatmaps.float().clamp_min(0), (height, width)).flatten(2)
        peaks = heat.amax(2, keepdim=True)
        heat = heat / peaks.where(peaks > 0, 1)
        both = torch.einsum("icp,idp->cd", heat, fires)
        either = heat.sum((0, 2))[:, None] + (peaks[..., 0] > 0).T.float() @ fires.sum(2) - both
        shared, union = (shared + both, union + either) if len(shared) else (both, either)
    return shared / union.where(union > 0, 1)
