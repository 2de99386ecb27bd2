"""Means with bootstrap intervals."""

import math
from dataclasses import dataclass

import numpy as np

RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.mean:z{spec}} ({self.low:z{spec}} to {self.high:z{spec}})"


def estimate(table: np.ndarray) -> Estimate:
    """The mean of `[images]` values, or of the column means of `[images, columns]`. NaN is left out.

    The interval comes from resampling the images.
    """
    table = table.reshape(len(table), -1)
    known = ~np.isnan(table)
    draws = np.random.default_rng(0).multinomial(len(table), np.full(len(table), 1 / len(table)), RESAMPLES)
    counts = np.vstack([np.ones(len(table)), draws])
    means = np.ma.divide(counts @ np.where(known, table, 0), counts @ known).mean(1)
    low, high = np.percentile(means[1:].compressed(), [2.5, 97.5])
    return Estimate(float(means[0]), float(low), float(high))


def share_estimate(count: float, trials: int) -> Estimate:
    """With Wilson's interval, which unlike the bootstrap's holds near 0 and 1."""
    share, width = count / max(1, trials), 1.96**2 / max(1, trials)
    reach = math.sqrt(width * share * (1 - share) + width**2 / 4)
    return Estimate(
        share, *(max(0.0, min(1.0, (share + width / 2 + side) / (1 + width))) for side in (-reach, reach))
    )


def change_estimate(before: np.ndarray, after: np.ndarray) -> Estimate:
    """Of a share, on the same items. Agresti and Min's interval has a width even if none changed."""
    up, down, count = (after & ~before).sum() + 0.5, (before & ~after).sum() + 0.5, len(before) + 2
    centre, reach = (up - down) / count, 1.96 * math.sqrt(up + down - (up - down) ** 2 / count) / count
    return Estimate(float(after.mean() - before.mean()), max(-1.0, centre - reach), min(1.0, centre + reach))


def least_share(share: float, count: int) -> float:
    return share_estimate(share * count, count).low


def sign_test(wins: int, trials: int) -> float:
    """The chance of at least this many wins from a fair coin."""
    return sum(math.comb(trials, count) for count in range(wins, trials + 1)) / 2**trials


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"
