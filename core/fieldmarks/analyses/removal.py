"""Does a concept matter? Taking it out of its photos, beside a control."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.discovery import Run, component_pixels
from fieldmarks.analyses.photos import logits_of
from fieldmarks.arrays import Array
from fieldmarks.concepts.clustering import united
from fieldmarks.drawing import REGION_THRESHOLD
from fieldmarks.statistics import Estimate, estimate
from fieldmarks.study.photos import model_pixels
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis

TESTED_PHOTOS = 60
SMALLEST_EFFECT = 0.4  # in log-odds, beyond the control's


@dataclass(frozen=True)
class Removal:
    """What taking a concept out of its photos does to the class, beside a control of equal area."""

    photos: int
    probability: float
    drop: Estimate
    control_drop: Estimate
    # The fall in log-odds beyond the control's; it shows even where the probability stays near 1.
    effect: Estimate
    accuracy: float
    accuracy_without: float
    by_file: dict[str, tuple[float, float]] = field(repr=False)  # the probability with it and without

    @property
    def matters(self) -> bool:
        return self.effect.low > 0 and self.effect.mean >= SMALLEST_EFFECT

    @property
    def sentence(self) -> str:
        without, control = (self.probability - drop.mean for drop in (self.drop, self.control_drop))
        if not self.matters and abs(self.drop.mean) < 0.005:
            return "Removing it has no clear effect."
        return (
            f"Removing it takes the class's probability from {self.probability:.0%} to "
            f"{without:.0%}; removing "
            f"the same area elsewhere, to {control:.0%}. Accuracy on its {self.photos} photos goes from "
            f"{self.accuracy:.0%} to {self.accuracy_without:.0%}."
        )


@dataclass(frozen=True)
class Trials:
    """One photo's outcomes without a concept, then without each of its controls."""

    probabilities: Array  # of the target
    log_odds: Array
    correct: Array


def removals(study: Study, result: GroupedRun, chosen: Iterable[int]) -> list[Removal]:
    """One for each chosen concept."""
    files, labels, concepts = result.run.files, result.found.labels, result.found.concepts
    tested = sorted(
        {*range(min(len(files), TESTED_PHOTOS)), *(concept.exemplars[0][0] for concept in concepts)}
    )
    trials: dict[int, dict[str, Trials]] = {concept: {} for concept in chosen}
    for image in study.session.steps("Removing each concept", tested if concepts else []):
        for concept in sorted(set(labels[image].tolist()) & trials.keys()):
            members = np.flatnonzero(labels[image] == concept).tolist()
            trials[concept][files[image]] = _trials(study, result.run, files[image], members)
    return [_removal(found, result) for found in trials.values()]


@analysis(exported=False)
def _trials(study: Study, run: Run, file: str, components: list[int]) -> Trials:
    import torch

    from fieldmarks.scores.removal import control_masks, removed, widened

    outputs, target = study.record.outputs, run.selection.target
    region = united(component_pixels(study, run, file)[components], run.images[file].shares[components])
    mask = widened(study.tensor(region > REGION_THRESHOLD))
    masks = torch.cat([mask[None], control_masks(mask, seed=run.files.index(file))])
    logits = logits_of(study, removed(study.tensor(model_pixels(study, file)), masks).cpu().numpy())
    correct = np.array([target in outputs.predicted(row) for row in logits])
    return Trials(outputs.probabilities(logits)[:, target], outputs.log_odds(logits, target), correct)


def _removal(trials: dict[str, Trials], result: GroupedRun) -> Removal:
    summaries = [result.run.images[file] for file in trials]
    before = np.array([summary.probability for summary in summaries])
    after = np.stack([trial.probabilities for trial in trials.values()])
    odds = np.stack([trial.log_odds for trial in trials.values()])
    return Removal(
        photos=len(trials),
        probability=float(before.mean()),
        drop=estimate(before - after[:, 0]),
        control_drop=estimate(before - after[:, 1:].mean(1)),
        effect=estimate(odds[:, 1:].mean(1) - odds[:, 0]),
        accuracy=float(np.mean([result.run.selection.target in summary.found for summary in summaries])),
        accuracy_without=float(np.mean([trial.correct[0] for trial in trials.values()])),
        by_file=dict(zip(trials, zip(before.tolist(), after[:, 0].tolist(), strict=True), strict=True)),
    )
