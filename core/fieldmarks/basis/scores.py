"""Label detectors on one split and score their interpretability on another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fieldmarks.basis.settings import DETECTION_IOU

UNLABELLED = -1


@dataclass(frozen=True, kw_only=True, eq=False)
class BasisScores:
    labels: Tensor  # [D], each detector's label, or UNLABELLED if it met none in the training split
    label_iou: Tensor  # [D], its validation IoU with that label
    iou: Tensor  # [D, labels], on the validation split
    s1: float  # the sum of `label_iou`
    s2: float  # the same, over only the best detector of each label
    s3: float  # impurity; lower is better


@dataclass(frozen=True)
class CategoryCount:
    detectors: int
    concepts: int  # distinct labels


def score_basis(training_iou: Tensor, validation_iou: Tensor) -> BasisScores:
    """Equations 1, 2 and 6, from the `[D, labels]` IoU matrices of the two splits."""
    best, labels = training_iou.max(1)
    assigned = torch.zeros_like(validation_iou).scatter_(1, labels[:, None], (best > 0)[:, None].to(best))
    assigned_iou = assigned * validation_iou
    return BasisScores(
        labels=labels.where(best > 0, UNLABELLED),
        label_iou=assigned_iou.sum(1),
        iou=validation_iou,
        s1=float(assigned_iou.sum()),
        s2=float(assigned_iou.amax(0).sum()),
        s3=float((assigned - validation_iou).norm()) / math.sqrt(assigned.numel()),
    )


def count_by_category(scores: BasisScores, categories: Sequence[str]) -> dict[str, CategoryCount]:
    """The paper's Table 3: detectors with a validation IoU of 0.04 or more. Give a category per label."""
    detected: dict[str, list[int]] = {category: [] for category in categories}
    for label in scores.labels[scores.label_iou >= DETECTION_IOU].tolist():
        detected[categories[label]].append(label)
    return {category: CategoryCount(len(labels), len(set(labels))) for category, labels in detected.items()}
