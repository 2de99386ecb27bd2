"""The DCNE paper's score: each feature's best IoU per image, at a threshold chosen on held-out images."""

from dataclasses import dataclass

import numpy as np

from fieldmarks.statistics import Estimate, estimate

THRESHOLDS = [0, 25, 50, 100, 150, 200, 250]
HELD_OUT_EVERY = 4
FALLBACK_THRESHOLD = 50  # with a single image there is nothing to hold out


@dataclass(frozen=True)
class FeatureScore:
    images: int
    iou: Estimate
    chance: float | None = None
    used: bool | None = None  # whether it clearly beats chance; None with too few images to say


@dataclass(frozen=True)
class Score:
    threshold: int
    held_out: int  # images that chose the threshold
    images: int  # images that were scored
    iou: Estimate  # the mean over features
    features: dict[str, FeatureScore]
    chance: float | None = None

    @property
    def unused(self) -> list[str]:
        """The features that the model seems not to use."""
        return [name for name, feature in self.features.items() if feature.used is False]


def score_overlaps(best: np.ndarray, features: list[str], chance: np.ndarray | None = None) -> Score:
    """`best` and `chance` are `[images, thresholds, features]`, and NaN where a feature isn't visible."""
    held_out = _held_out(~np.isnan(best[:, 0]))
    level = THRESHOLDS.index(FALLBACK_THRESHOLD)
    if held_out.any():
        level = int(np.ma.masked_invalid(best[held_out]).mean(0).mean(1).argmax())
    table = best[~held_out, level]
    luck = None if chance is None else chance[~held_out, level]
    scores = {}
    for column, name in enumerate(features):
        if (visible := ~np.isnan(table[:, column])).any():
            scores[name] = _feature_score(
                table[visible, column], None if luck is None else luck[visible, column]
            )
    mean_chance = None if luck is None else float(np.ma.masked_invalid(luck).mean(0).mean())
    return Score(THRESHOLDS[level], int(held_out.sum()), len(table), estimate(table), scores, mean_chance)


def _held_out(visible: np.ndarray) -> np.ndarray:
    """Every fourth image, unless a feature would then have no image left to be scored on."""
    held_out = np.zeros(len(visible), bool)
    for image in range(0, len(visible), HELD_OUT_EVERY):
        held_out[image] = (visible[~held_out].sum(0) > 1)[visible[image]].all()
    return held_out


def _feature_score(iou: np.ndarray, chance: np.ndarray | None) -> FeatureScore:
    if chance is None:
        return FeatureScore(len(iou), estimate(iou))
    used = estimate(iou - chance).low > 0 if len(iou) >= 3 else None
    return FeatureScore(len(iou), estimate(iou), float(chance.mean()), used)
