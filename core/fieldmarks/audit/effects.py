"""What an intervention does to predictions, beside its control, and when that counts as dependence."""

from dataclasses import dataclass

import numpy as np
import scipy

from fieldmarks.statistics import Estimate, share_estimate

FALSE_ALARM_RATE = 0.05  # for a whole audit; each test gets its part of it (Bonferroni)
# Chosen as the least that is worth acting on, and tried on the tuning half of benchmarks/audit.py.
LEAST_FLIPS = 0.1  # the share of photos that must change, beyond the control's
LEAST_SHIFT = 1.5  # in log-odds, from which a cue that changes few predictions is worth a look


@dataclass(frozen=True)
class Effect:
    """Of adding a cue to other classes' photos, or of taking it out of its own class's."""

    removes: bool
    photos: int
    flips: Estimate  # the share that turns into the class, or out of it
    control_flips: Estimate
    shift: float  # the mean move of the log-odds that way, beyond the control's
    chance: float  # of such moves from a cue that does no more than its control
    tests: int = 1  # among which it is one

    @classmethod
    def of(cls, flipped: np.ndarray, log_odds: np.ndarray, *, removes: bool = False) -> "Effect":
        """Both are `[2, photos]`: with the intervention, then with its control."""
        moves = (log_odds[0] - log_odds[1]) * (-1 if removes else 1)
        chance = scipy.stats.wilcoxon(moves, alternative="greater").pvalue if moves.any() else 1
        flips, control = (share_estimate(int(row.sum()), len(row)) for row in flipped)
        return cls(removes, len(moves), flips, control, float(moves.mean()), float(chance))

    @property
    def excess(self) -> float:
        return self.flips.mean - self.control_flips.mean

    @property
    def is_significant(self) -> bool:
        return self.chance * self.tests <= FALSE_ALARM_RATE

    @property
    def shows_dependence(self) -> bool:
        return self.is_significant and self.excess >= LEAST_FLIPS and self.flips.low > self.control_flips.mean

    @property
    def pushes(self) -> bool:
        return self.is_significant and (self.shift >= LEAST_SHIFT or self.excess >= LEAST_FLIPS)

    @property
    def turns_some(self) -> bool:
        return self.is_significant and self.excess >= LEAST_FLIPS / 2

    def sentence(self, name: str) -> str:
        what = (
            f"Taking it out loses {self.flips.mean:.0%} of {self.photos} photos of {name}"
            if self.removes
            else f"It turns {self.flips.mean:.0%} of {self.photos} other photos into {name}"
        )
        return (
            f"{what} (95% interval {self.flips.low:.0%} to {self.flips.high:.0%}). "
            f"A control edit {'loses' if self.removes else 'turns'} {self.control_flips.mean:.0%}."
        )
