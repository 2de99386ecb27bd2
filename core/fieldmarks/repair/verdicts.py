"""Whether a model depends on a cue less than an earlier one, from both models' answers to the same photos."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy

from fieldmarks.statistics import Estimate, estimate, share_estimate

Verdict = Literal["fixed", "reduced", "unchanged", "worse", "untested"]
# These are conventions. benchmarks/repair.py compares their verdicts with those of the true cues.
SIGNIFICANT = 0.05
# A cue is gone if it turns no more than this share of the photos, or this part of those turned before.
GONE, GONE_PART = 0.05, 0.1
CHANGED_PART, FEWEST_TURNED = 0.7, 3  # the smaller share as a part of the larger; photos
LEAST_COST = 0.02  # of accuracy, from which a repair is said to cost some


@dataclass(frozen=True)
class Dependence:
    """The share of the photos whose answer the cue changes and its control doesn't."""

    photos: int
    before: Estimate
    after: Estimate
    change: Estimate
    verdict: Verdict


@dataclass(frozen=True)
class Sway:
    """What a cue does to one model, for each photo, beyond what its control does."""

    turned: np.ndarray  # bool
    moved: np.ndarray  # the class's probability


def dependence(before: Sway, after: Sway) -> Dependence:
    """The photos that turn say how much has changed; the steadier probabilities, whether by chance."""
    then, now = (share_estimate(int(side.turned.sum()), len(side.turned)) for side in (before, after))
    eased = before.moved - after.moved
    falls, rises = (
        bool(eased.any()) and scipy.stats.wilcoxon(eased, alternative=side).pvalue <= SIGNIFICANT
        for side in ("greater", "less")
    )
    verdict: Verdict = "unchanged"
    if rises and then.mean <= CHANGED_PART * now.mean and after.turned.sum() >= FEWEST_TURNED:
        verdict = "worse"
    elif before.turned.sum() < FEWEST_TURNED:
        verdict = "untested"
    elif falls and now.mean <= CHANGED_PART * then.mean:
        verdict = "fixed" if now.mean <= max(GONE, GONE_PART * then.mean) else "reduced"
    return Dependence(len(eased), then, now, estimate(after.turned * 1.0 - before.turned), verdict)
