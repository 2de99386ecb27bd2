"""Network Dissection: how well each detector's regions match each annotated label."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmarks.basis.basis import Basis
from fieldmarks.errors import FieldmarksError


@dataclass(frozen=True, eq=False)
class ImageLabels:
    """One image's annotations. A label is an index into the set's labels, and is listed once at most."""

    masks: Tensor  # bool [len(masked), H, W], over the model's view; [0, H, W] if there are none
    masked: Sequence[int]
    whole: Sequence[int] = ()  # labels of the whole image, such as its scene


# Batches of activations `[images, D, h, w]`, each with its images' annotations.
LabelledActivations = Iterable[tuple[Tensor, Sequence[ImageLabels]]]


def regions(distances: Tensor, size: Sequence[int]) -> Tensor:
    """`Basis.distances` maps `[n, h, w]` → bool `[n, *size]`: where each fires after bilinear upsampling."""
    return F.interpolate(distances[:, None].contiguous(), size=tuple(size), mode="bilinear")[:, 0] > 0


class OverlapCounter:
    """Sums intersections and unions, batch by batch; several counters can share one pass over the masks.

    `categories` holds each label's category. A detector's pixels count against a label only in images that
    have some label of its category. For a set in which every image is annotated for every label, such as
    COCO, give all labels one category.
    """

    def __init__(self, basis: Basis, categories: Sequence[str]) -> None:
        if not categories:
            raise FieldmarksError("The annotations hold no labels, so the detectors cannot be labelled.")
        self._basis = basis
        numbers = {name: number for number, name in enumerate(dict.fromkeys(categories))}
        self._category_of = [numbers[name] for name in categories]
        counts = basis.thresholds.new_zeros((), dtype=torch.int64)
        self._shared = counts.new_zeros(len(basis), len(categories))
        self._fired = counts.new_zeros(len(basis), len(numbers))
        self._annotated = counts.new_zeros(len(categories))

    def add(self, activations: Tensor, annotations: Sequence[ImageLabels]) -> None:
        for distances, image in zip(self._basis.distances(activations), annotations, strict=True):
            labels = [*image.masked, *image.whole]
            if len(image.masks) != len(image.masked) or len(set(labels)) != len(labels):
                raise FieldmarksError(
                    f"An image has {len(image.masks)} masks for the labels {labels}; give one each."
                )
            if not all(0 <= label < len(self._category_of) for label in labels):
                raise FieldmarksError(
                    f"The labels {labels} must lie between 0 and {len(self._category_of) - 1}."
                )
            if labels:
                self._add_image(distances, image.masks.to(distances.device), labels)

    def _add_image(self, distances: Tensor, masks: Tensor, labels: list[int]) -> None:
        # Upsampling makes no new peak, so the many detectors that fire on no patch are skipped.
        firing = (distances.amax((1, 2)) > 0).nonzero()
        fired = regions(distances[firing[:, 0]], masks.shape[1:]).flatten(1).float()
        masks = masks.flatten(1).float()
        areas, whole = fired.sum(1, keepdim=True), len(labels) - len(masks)
        self._shared[firing, labels] += torch.cat([fired @ masks.T, areas.expand(-1, whole)], 1).long()
        self._fired[firing, sorted({self._category_of[label] for label in labels})] += areas.long()
        self._annotated[labels] += F.pad(masks.sum(1), (0, whole), value=masks.shape[1]).long()

    def iou(self) -> Tensor:
        """`[D, labels]`; 0 where neither the detector nor the label has any pixel."""
        union = self._fired[:, self._category_of] + self._annotated - self._shared
        return self._shared / union.clamp_min(1)


def iou_matrix(basis: Basis, batches: LabelledActivations, categories: Sequence[str]) -> Tensor:
    """Each detector's IoU with each label over all the batches, `[D, labels]`. See `OverlapCounter`."""
    counter = OverlapCounter(basis, categories)
    for activations, annotations in batches:
        counter.add(activations, annotations)
    return counter.iou()
