"""The model check: can this model's maps be trusted?"""

from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Literal

import numpy as np

from fieldmarks.concepts.recipe import Recipe
from fieldmarks.errors import FieldmarksError, UnsupportedModelError
from fieldmarks.images import Preprocessing, UnreadableImageError
from fieldmarks.statistics import least_share, log_odds
from fieldmarks.workflow.opening import Setup, model_spec
from fieldmarks.workflow.photos import see
from fieldmarks.workflow.session import BACKGROUND, Progress, Session, task
from fieldmarks.workflow.study import Study
from fieldmarks.workflow.survey import planned_files, predicted, summarise_classes

if TYPE_CHECKING:
    from torch import nn

    from fieldmarks.relevance.network import Network

Status = Literal["ok", "warning", "failed", "skipped"]
Verdict = Literal["ok", "warning", "unsupported"]

AUDITED_PHOTOS, PREDICTED_PHOTOS = 6, 64
LOWEST_REACH, HIGHEST_REACH = 1e-6, 30.0  # pretrained MobileNets and EfficientNets pass on about 1e-4
HIGHEST_SPIKE = 0.25
HIGHEST_DISAGREEMENT = 2e-2
HEADLINES = {
    "ok": "The explanations can be trusted: they show what this model does, be it right or wrong.",
    "warning": "The explanations are computed correctly, but something needs a look.",
    "unsupported": "The explanations of this model cannot be trusted.",
}


@dataclass(frozen=True)
class Finding:
    name: str
    status: Status
    text: str
    value: float | None = None


@dataclass(frozen=True)
class ModelCheck:
    findings: list[Finding]

    @property
    def verdict(self) -> Verdict:
        statuses = {finding.status for finding in self.findings}
        return "unsupported" if "failed" in statuses else "warning" if "warning" in statuses else "ok"

    @property
    def headline(self) -> str:
        return HEADLINES[self.verdict]

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status in ("warning", "failed")]


@task("Check the model", BACKGROUND)
def check_study(study: Study) -> ModelCheck:
    files = planned_files(study)[:PREDICTED_PHOTOS]

    def compute() -> ModelCheck:
        predicted(study, files)
        photos = list(
            islice((pixels for file in files if (pixels := _pixels(study, file)) is not None), AUDITED_PHOTOS)
        )
        if not photos:
            raise FieldmarksError(
                "None of the study's first photos can be read, so the model can't be checked."
            )
        found = _measured(study.session, study.network, study.record.preprocessing, photos, real=True)
        return ModelCheck([*found, _accuracy(study, files)])

    key = study.key(
        study.photos_key(files),
        [study.catalogue.labels[file] for file in files],
        study.record.outputs,
        study.record.targets,
    )
    return study.session.cached(ModelCheck, key, compute)


def check_without_photos(session: Session, setup: Setup, module: "nn.Module | None" = None) -> ModelCheck:
    """What can be said from the model alone, on a few of the demo's drawings."""
    from fieldmarks.demo.pictures import draw_picture
    from fieldmarks.devices import choose_device
    from fieldmarks.models.architectures import configured_preprocessing
    from fieldmarks.models.loading import (
        load_module,
        prepare_classifier,
        with_architecture,
        with_model_channels,
    )

    if module is None:
        module, preprocessing = load_module(with_architecture(model_spec(setup)))
    else:
        preprocessing = configured_preprocessing(module)
    preprocessing = with_model_channels(replace(preprocessing, **setup.preprocessing), module)
    network = prepare_classifier(module, preprocessing).to(choose_device(session.device))
    drawings = [preprocessing.render(draw_picture((), seed=seed).image) for seed in range(2)]
    found = _measured(session, network, preprocessing, drawings, real=False)
    return ModelCheck([*found, Finding("Accuracy", "skipped", "This needs your photos.")])


def refusal(error: UnsupportedModelError) -> ModelCheck:
    return ModelCheck([Finding("Rules", "failed", str(error))])


def _pixels(study: Study, file: str) -> np.ndarray | None:
    try:
        return see(study.path(file), study.record.preprocessing).pixels
    except UnreadableImageError:
        return None


def _measured(
    session: Session,
    network: "Network",
    preprocessing: Preprocessing,
    photos: list[np.ndarray],
    *,
    real: bool,
) -> list[Finding]:
    import torch

    from fieldmarks.relevance.audit import audit, disagreement
    from fieldmarks.scores.removal import control_masks, removed

    device = next(network.parameters()).device

    def normalised(pixels: np.ndarray) -> torch.Tensor:
        return torch.tensor(preprocessing.normalise(pixels), device=device)

    audits, targets = [], []
    gains: list[float] = []
    for pixels in session.steps("Checking the maps", photos, later=4):
        targets.append(target := int(network(normalised(pixels[None])).argmax()))
        audits.append(found := audit(network, normalised(pixels), target, Recipe().rules))
        if real:
            masks = torch.cat(
                [found.most_relevant[None], control_masks(found.most_relevant, seed=len(gains))]
            )
            variants = removed(torch.tensor(pixels, device=device), masks).cpu().numpy()
            odds = log_odds(network(normalised(variants)).softmax(1).cpu().numpy(), target)
            gains.append(odds[1:].mean() - odds[0])
    session.report(Progress("Comparing with zennit-crp", 0, 1))
    change = network.logit_change
    return [
        Finding("Rules", "ok", f"All {len(network.nodes) - 1} steps of the model have a relevance rule."),
        Finding(
            "Logits", "ok", f"Preparing the model changes its class scores by {_at_most(change)}.", change
        ),
        _reach(float(np.median([found.reach for found in audits]))),
        _agreement(disagreement(network, normalised(photos[0]), targets[0])),
        _spikes(
            all(found.is_finite for found in audits), float(np.median([found.spike for found in audits]))
        ),
        _deletion(gains),
    ]


def _at_most(share: float) -> str:
    return "under 0.01%" if share < 1e-4 else f"{share:.2%}"


def _reach(share: float) -> Finding:
    name = "Relevance reaches the photo"
    if not np.isfinite(share):
        return Finding(name, "failed", "The relevance overflows on its way to the photo.")
    if abs(share) > HIGHEST_REACH:
        return Finding(
            name, "warning", f"It grows to {share:.0f} times the logit, so the maps may be unstable.", share
        )
    if abs(share) < LOWEST_REACH:
        text = "Next to none does: the model's biases take it. Its weights may be untrained or not loaded."
        return Finding(name, "warning", text, share)
    return Finding(
        name,
        "ok",
        f"{100 * share:.3g}% of the class's score arrives. The model's biases account for the "
        "difference, which is normal.",
        share,
    )


def _agreement(error: float) -> Finding:
    name = "Agreement with zennit-crp"
    if error <= HIGHEST_DISAGREEMENT:
        return Finding(
            name, "ok", f"A few maps differ from the reference implementation's by {_at_most(error)}.", error
        )
    text = f"A map differs from zennit-crp's by {error:.0%}. A rule is wrong, or unstable, for this model."
    return Finding(name, "failed", text, error if np.isfinite(error) else None)


def _spikes(finite: bool, share: float) -> Finding:
    name = "Spikes"
    if not finite:
        return Finding(name, "failed", "Some maps hold values that are not finite.")
    text = f"The strongest thousandth of the pixels holds {share:.0%} of the relevance."
    if share > HIGHEST_SPIKE:
        return Finding(name, "warning", f"{text} Such spikes can hide the rest of a map.", share)
    return Finding(name, "ok", f"{text} Up to {HIGHEST_SPIKE:.0%} is fine.", share)


def _deletion(gains: list[float]) -> Finding:
    name = "Deleting relevant pixels"
    if not gains:
        return Finding(name, "skipped", "This needs your photos.")
    gain, wins = float(np.mean(gains)), sum(gain > 0 for gain in gains)
    text = (
        "It hurts the prediction more than deleting the same area at random in "
        f"{wins} of {len(gains)} photos."
    )
    if gain > 0 and wins >= len(gains) / 2:
        return Finding(name, "ok", text, gain)
    return Finding(name, "warning", f"{text} The maps may not show what this model relies on.", gain)


def _accuracy(study: Study, files: list[str]) -> Finding:
    name, sample = "Accuracy", set(files)
    outcomes = [
        (output, summary.target.output)
        for summary in summarise_classes(study).values()
        if summary.target and summary.target.reason != "most predicted"
        for file, output in summary.predictions.items()
        if file in sample
    ]
    outputs, classes = len(study.record.outputs.names), len(study.catalogue.classes)
    if not outcomes and outputs < classes:
        text = (
            f"The model has {outputs} outputs, but the photos have {classes} classes. Give its class names."
        )
        return Finding(name, "warning", text)
    if not outcomes:
        return Finding(name, "skipped", "No class of the photos is named like an output of the model.")
    accuracy, chance = (
        float(np.mean([output == target for output, target in outcomes])),
        1 / outputs,
    )
    text = f"{accuracy:.0%} on {len(outcomes)} photos, where chance is {100 * chance:.2g}%."
    if least_share(accuracy, len(outcomes)) > chance and accuracy > chance + 0.1:
        return Finding(name, "ok", text, accuracy)
    if accuracy > (1 + chance) / 2:
        return Finding(name, "skipped", f"{text} That is too few photos to judge.", accuracy)
    advice = "Check the preprocessing (size, mean, std) and the order of the class names."
    return Finding(name, "warning", f"{text} {advice}", accuracy)
