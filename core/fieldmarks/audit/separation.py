"""How well one property of a photo tells a class from the others."""

from dataclasses import dataclass

import numpy as np
import scipy


@dataclass(frozen=True)
class Separation:
    cut: float  # a photo has the property above it
    own: float  # the share of the class's photos that have it
    others: float
    chance: float  # of so wide a gap at any cut, if the property says nothing

    @property
    def gap(self) -> float:
        return self.own - self.others


def separation(values: np.ndarray, is_own: np.ndarray) -> Separation:
    """At the cut with the widest gap, which is Kolmogorov and Smirnov's statistic."""
    own, others, steps = np.sort(values[is_own]), np.sort(values[~is_own]), np.unique(values)
    cuts = (steps + np.append(steps[1:], steps[-1])) / 2
    above = [1 - np.searchsorted(side, cuts, "right") / len(side) for side in (own, others)]
    best = (above[0] - above[1]).argmax()
    gap = float(above[0][best] - above[1][best])
    chance = np.exp(-2 * gap**2 * len(own) * len(others) / len(values))
    return Separation(float(cuts[best]), float(above[0][best]), float(above[1][best]), float(chance))


def association(has: np.ndarray, fails: np.ndarray) -> float:
    """The chance that so many of those that have something fail, if it makes no difference (Fisher)."""
    return float(scipy.stats.hypergeom.sf((has & fails).sum() - 1, len(has), fails.sum(), has.sum()))
