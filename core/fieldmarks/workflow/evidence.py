"""Does a concept matter, and is it a shortcut?"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PIL import Image

from fieldmarks.arrays import Array
from fieldmarks.concepts.places import border_share, fixed_share
from fieldmarks.concepts.recipe import Grouping
from fieldmarks.drawing import REGION_THRESHOLD
from fieldmarks.statistics import Estimate, estimate, least_share, log_odds
from fieldmarks.workflow.concepts import Findings, findings
from fieldmarks.workflow.discovery import Selection, component_pixels
from fieldmarks.workflow.features import annotations_key, coverage, masks
from fieldmarks.workflow.photos import see
from fieldmarks.workflow.session import task
from fieldmarks.workflow.sightings import Presence, search_classes
from fieldmarks.workflow.study import Study
from fieldmarks.workflow.survey import predict, summarise_classes

TESTED_PHOTOS = 60
SEARCHED_PHOTOS, SEARCHED_PER_CLASS, FEWEST_PER_CLASS = 200, 20, 4
SMALLEST_EFFECT = 0.4  # in log-odds, beyond the control's
# A concept's place counts against it when these shares are surely passed.
OUTSIDE, FIXED, ON_BORDER = 0.5, 0.55, 0.75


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
class Evidence:
    concept: int
    removal: Removal
    outside: float | None  # the share of it outside the annotated object
    fixed: float
    border: float
    elsewhere: dict[str, Presence]

    @property
    def signs(self) -> list[str]:
        """What is odd about its place."""
        checks = {
            "outside the object": (self.outside or 0, OUTSIDE),
            "at a fixed place": (self.fixed, FIXED),
            "on the border": (self.border, ON_BORDER),
        }
        return [
            sign for sign, (share, bar) in checks.items() if least_share(share, self.removal.photos) >= bar
        ]

    @property
    def place(self) -> str:
        """The signs as a phrase."""
        return " and ".join(filter(None, (", ".join(self.signs[:-1]), *self.signs[-1:])))

    @property
    def flagged(self) -> bool:
        return self.removal.matters and bool(self.signs)

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """The likeliest shortcut has the lowest."""
        oddness = max(self.outside or 0, self.fixed, self.border)
        return not self.flagged, not self.removal.matters, -max(0.0, self.removal.effect.mean) * oddness**2


@dataclass(frozen=True)
class Shortcuts:
    ranking: list[Evidence]  # the likeliest shortcut first

    def of(self, concept: int) -> Evidence:
        return next(evidence for evidence in self.ranking if evidence.concept == concept)


@dataclass(frozen=True)
class Trials:
    """One photo's outcomes without a concept, then without each of its controls."""

    probabilities: Array  # of the target
    log_odds: Array
    correct: Array


@task("Test the concepts of {selection.label}")
def shortcuts(study: Study, selection: Selection, grouping: Grouping, source: str | None) -> Shortcuts:
    """`source` names annotations that say where the object is, if there are any."""
    result = findings(study, selection, grouping)

    def compute() -> Shortcuts:
        removals, elsewhere = (
            _removals(study, result),
            search_classes(study, result, _other_classes(study, selection)),
        )
        ranking = []
        for concept, removal in enumerate(removals):
            sketches = result.sketches(concept)
            stacked = np.stack(list(sketches.values()))
            outside = _outside_share(study, source, sketches) if source else None
            ranking.append(
                Evidence(
                    concept, removal, outside, fixed_share(stacked), border_share(stacked), elsewhere[concept]
                )
            )
        return Shortcuts(sorted(ranking, key=lambda evidence: evidence.rank))

    return study.session.cached(
        Shortcuts, study.key(result.key, source and annotations_key(study, source)), compute
    )


def affected_rows(result: Findings, evidence: Evidence, name: str) -> list[dict[str, object]]:
    """A table of the photos that have the concept, in its own class and in others."""
    files = [(result.run.selection.label, file) for file in result.sketches(evidence.concept)]
    files += [(label, file) for label, presence in evidence.elsewhere.items() for file in presence.files]
    rows: list[dict[str, object]] = []
    for label, file in files:
        before, after = (
            (round(p, 4) for p in evidence.removal.by_file[file])
            if file in evidence.removal.by_file
            else (None, None)
        )
        rows.append(
            {
                "concept": name,
                "class": label,
                "file": file,
                "probability": before,
                "probability without": after,
            }
        )
    return rows


def _removals(study: Study, result: Findings) -> list[Removal]:
    files, labels, count = result.run.files, result.found.labels, len(result.found.concepts)
    tested = sorted(
        {*range(min(len(files), TESTED_PHOTOS)), *(c.exemplars[0][0] for c in result.found.concepts)}
    )
    trials: list[dict[str, Trials]] = [{} for _ in range(count)]
    for image in study.session.steps("Removing each concept", tested if count else []):
        file = files[image]
        for concept in sorted(set(labels[image].tolist()) - {-1}):
            members = (labels[image] == concept).tolist()
            key = study.key(result.run.key, file, members)
            trials[concept][file] = study.session.cached(
                Trials, key, partial(_trials, study, result, image, concept)
            )
    return [_removal(found, result) for found in trials]


def _trials(study: Study, result: Findings, image: int, concept: int) -> Trials:
    import torch

    from fieldmarks.scores.removal import control_masks, removed, widened

    file, target = result.run.files[image], result.run.selection.target
    region = (
        result.found.regions(component_pixels(study, result.run, file), concept, image) > REGION_THRESHOLD
    )
    mask = widened(study.tensor(region))
    pixels = study.tensor(see(study.path(file), study.record.preprocessing).pixels)
    variants = removed(pixels, torch.cat([mask[None], control_masks(mask, seed=image)]))
    probabilities = predict(study, variants.cpu().numpy())
    return Trials(
        probabilities[:, target], log_odds(probabilities, target), probabilities.argmax(1) == target
    )


def _removal(trials: dict[str, Trials], result: Findings) -> Removal:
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
        accuracy=float(
            np.mean([summary.predictions[0][0] == result.run.selection.target for summary in summaries])
        ),
        accuracy_without=float(np.mean([trial.correct[0] for trial in trials.values()])),
        by_file=dict(zip(trials, zip(before.tolist(), after[:, 0].tolist(), strict=True), strict=True)),
    )


def _other_classes(study: Study, selection: Selection) -> dict[str, list[str]]:
    """A sample of each other class; among many classes, of those most often taken for this one."""
    others = [summary for summary in summarise_classes(study).values() if summary.label != selection.label]
    others.sort(key=lambda summary: -list(summary.predictions.values()).count(selection.target))
    others = others[: SEARCHED_PHOTOS // FEWEST_PER_CLASS]
    each = min(SEARCHED_PER_CLASS, SEARCHED_PHOTOS // max(1, len(others)))
    return {
        summary.label: summary.files[:each] for summary in sorted(others, key=lambda summary: summary.label)
    }


def _outside_share(study: Study, source: str, sketches: dict[str, np.ndarray]) -> float | None:
    annotated, shares = set(coverage(study, source).files), []
    for file, sketch in sketches.items():
        if file in annotated and (whole := masks(study, source, file).whole_object()) is not None:
            inside = (
                np.asarray(Image.fromarray(whole).convert("F").resize(sketch.shape, Image.Resampling.BOX)) > 0
            )
            energy = sketch.astype(float) ** 2
            shares.append(energy[~inside].sum() / max(energy.sum(), 1e-12))
    return float(np.mean(shares)) if shares else None
