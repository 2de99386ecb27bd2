"""Tests of the maps that a recipe gives, made by the very calls that make a class's."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.analyses.checking.results import Check, refusal
from fieldmarks.analyses.engine import explain, network_of
from fieldmarks.analyses.maps import most_relevant
from fieldmarks.analyses.one_pass import CPU_BATCH
from fieldmarks.batches import batch_size
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.errors import UnsupportedModelError
from fieldmarks.images import Preprocessing
from fieldmarks.models.outputs import Outputs
from fieldmarks.statistics import sign_test
from fieldmarks.tasks.session import Progress, Session

if TYPE_CHECKING:
    from torch import Tensor

    from fieldmarks.models.classifier import Classifier

FEW_MAPS = 16  # where a class doesn't get them all, or they run through zennit-crp
REACH_PHOTOS = 5
LOWEST_REACH, HIGHEST_REACH = 1e-6, 30.0  # pretrained MobileNets and EfficientNets pass on about 1e-4
# Halfway between sound maps (up to 0.014 in five CNNs, 0.05 in the demo's) and collapsed ones (0.15).
HIGHEST_SPIKE = 0.1
HIGHEST_DISAGREEMENT = 2e-2
HIGHEST_LOGIT_CHANGE = 1e-3
HIGHEST_PASS_CHANGE = 2e-2  # a model under autocast rounds to about a hundredth
SIGNIFICANCE = 0.05  # the convention, for a one-sided sign test


def check_maps(
    session: Session,
    classifier: "Classifier",
    preprocessing: Preprocessing,
    photos: list[np.ndarray],
    recipe: Recipe,
    outputs: Outputs | None,
) -> list[Check]:
    """Without `outputs` the photos are stand-ins, on which deleting says nothing."""
    import torch

    from fieldmarks.scores.heat import hottest_region
    from fieldmarks.scores.removal import control_masks, removed

    def logits_of(pixels: np.ndarray) -> "Tensor":
        return classifier.logits(torch.tensor(preprocessing.normalise(pixels), device=classifier.device))

    images = torch.empty(len(photos), *classifier.image_shape, device=classifier.device)
    for image, photo in zip(images, photos, strict=True):  # all at once would take three times the memory
        image.copy_(torch.from_numpy(preprocessing.normalise(photo)))
    batches = session.steps("Trying the model", images.split(classifier.batch))
    logits, gains = torch.cat([classifier.logits(batch) for batch in batches]), []
    targets = logits.argmax(1).tolist()
    session.report(Progress("Checking the maps", 0, len(photos)))
    try:
        checks = _exact_checks(classifier, images, logits, recipe)
    except UnsupportedModelError as error:
        if recipe.maps == "exact":
            return [refusal(error)]
        checks = [Check("Exact maps", "skipped", f"{error} So a photo's page shows one-pass maps.")]
    heats: Iterator[Tensor]
    if recipe.maps == "exact":
        heats = (
            explain(classifier, *photo, recipe.rules).heatmap() for photo in zip(images, targets, strict=True)
        )
    else:
        try:
            first, heats = _one_pass_maps(
                session, classifier, images, logits, recipe, bool(outputs and outputs.multi_label)
            )
        except UnsupportedModelError as error:
            return [refusal(error)]
        checks.insert(0, first)
    for number, heat in zip(
        session.steps("Checking the maps", range(len(photos) if outputs else 0)), heats, strict=False
    ):
        assert outputs is not None
        region = hottest_region(heat)
        masks = torch.cat([region[None], control_masks(region, seed=number)])
        variants = removed(torch.tensor(photos[number], device=classifier.device), masks).cpu().numpy()
        odds = outputs.log_odds(logits_of(variants).cpu().numpy(), targets[number])
        gains.append(float(odds[1:].mean() - odds[0]))
    return [*checks, deletion(gains)]


def _one_pass_maps(
    session: Session,
    classifier: "Classifier",
    images: "Tensor",
    logits: "Tensor",
    recipe: Recipe,
    multi_label: bool,
) -> tuple[Check, Iterator["Tensor"]]:
    """Their check, and the sum of each photo's."""
    import torch

    from fieldmarks.concepts.grids import resized
    from fieldmarks.concepts.one_pass import one_pass

    sums, scores, size = [], [], batch_size(CPU_BATCH, images.shape)
    batches = session.steps("Making the maps", images.split(size))
    for batch, targets in zip(batches, logits.argmax(1).split(size), strict=True):
        passed = one_pass(classifier, batch, targets, multi_label=multi_label)
        for number, order in enumerate(passed.relevance().argsort(descending=True)):
            sums.append(passed.maps(order[: recipe.neurons])[number].sum(0))
        scores.append(passed.logits)
    name, heats, change = "One-pass maps", torch.stack(sums), _change(torch.cat(scores), logits)
    if not heats.isfinite().all() or change > HIGHEST_PASS_CHANGE:
        check = Check(
            name, "failed", f"Their pass overflows, or changes the class scores: by {_at_most(change)}."
        )
    elif not heats.any():
        check = Check(
            name,
            "warning",
            "No neuron adds to the class's score. The weights may be untrained or not loaded.",
        )
    else:
        layers = len(classifier.neuron_layers)
        check = Check(
            name,
            "ok",
            f"They come from {layers} layers, in a pass that changes the class scores by {_at_most(change)}.",
            change,
        )
    return check, iter(resized(heats[:, None], images.shape[2:])[:, 0])


def _exact_checks(
    classifier: "Classifier", images: "Tensor", logits: "Tensor", recipe: Recipe
) -> list[Check]:
    from fieldmarks.relevance.explanation import RULES
    from fieldmarks.relevance.soundness import disagreement
    from fieldmarks.scores.heat import spike_shares

    network, targets, rules = network_of(classifier), logits.argmax(1).tolist(), recipe.rules
    explanation = explain(classifier, images[0], targets[0], rules)
    neurons = most_relevant(network, explanation.neuron_relevance().cpu().numpy(), recipe)
    neurons = neurons if recipe.maps == "exact" and rules in RULES else neurons[:FEW_MAPS]
    rows, columns = explanation.footprints
    maps = rows @ explanation.coarse_maps(neurons) @ columns.T
    del explanation  # there may be no room for two
    reaches = [
        float(explain(classifier, image, target, rules).heatmap().sum() / scores[target])
        for image, scores, target in zip(images[:REACH_PHOTOS], logits, targets, strict=False)
    ]
    count = batch_size(2, images.shape)
    errors = [disagreement(network, images[0], targets[0], rules, neurons, maps)] if rules in RULES else []
    return [
        Check("Rules", "ok", f"All {len(network.nodes) - 1} steps of the model have a relevance rule."),
        _logits(_change(network(images[:count]), logits[:count])),
        _reach(float(np.median(reaches))),
        *(_agreement(error, rules) for error in errors),
        _spikes(float(spike_shares(maps).median()) if maps.isfinite().all() else np.nan),
    ]


def _change(found: "Tensor", expected: "Tensor") -> float:
    return float((found - expected).abs().max() / expected.abs().max().clamp(min=1e-6))


def _at_most(share: float) -> str:
    return "under 0.01%" if share < 1e-4 else f"{share:.2%}"


def _logits(change: float) -> Check:
    text = f"Preparing the model changes its class scores by {_at_most(change)}."
    return Check("Logits", "ok" if change <= HIGHEST_LOGIT_CHANGE else "failed", text, change)


def _reach(share: float) -> Check:
    name = "Relevance reaches the photo"
    if not np.isfinite(share):
        return Check(name, "failed", "The relevance overflows on its way to the photo.")
    if abs(share) > HIGHEST_REACH:
        return Check(
            name, "warning", f"It grows to {share:.0f} times the logit, so the maps may be unstable.", share
        )
    if abs(share) < LOWEST_REACH:
        text = "Next to none does: the model's biases take it. Its weights may be untrained or not loaded."
        return Check(name, "warning", text, share)
    return Check(
        name,
        "ok",
        f"{100 * share:.3g}% of the class's score arrives. The model's biases account for the "
        "difference, which is normal.",
        share,
    )


def _agreement(error: float, rules: str) -> Check:
    name = "Agreement with zennit-crp"
    if error <= HIGHEST_DISAGREEMENT:
        text = (
            f"Under the {rules} rules, maps from all depths differ from the reference's by {_at_most(error)}."
        )
        return Check(name, "ok", text, error)
    text = f"A map differs from zennit-crp's by {error:.0%}. A rule is wrong, or unstable, for this model."
    return Check(name, "failed", text, error if np.isfinite(error) else None)


def _spikes(share: float) -> Check:
    name = "Spikes"
    if not np.isfinite(share):
        return Check(name, "failed", "Some maps hold values that are not finite.")
    text = (
        f"In a typical neuron's map, the strongest thousandth of the pixels holds {share:.0%} of the "
        "relevance."
    )
    if share > HIGHEST_SPIKE:
        return Check(
            name, "warning", f"{text} Such spikes can hide the rest of a map. Try other rules.", share
        )
    return Check(name, "ok", f"{text} Up to {HIGHEST_SPIKE:.0%} is fine.", share)


def deletion(gains: list[float]) -> Check:
    """A photo's gain is how much more the log-odds fall without its hottest region than without another."""
    name, wins = "Deleting relevant pixels", sum(gain > 0 for gain in gains)
    if not gains:
        return Check(name, "skipped", "This needs your photos.")
    text = (
        f"It hurts the prediction more than deleting the same area at random in {wins} of "
        f"{len(gains)} photos."
    )
    gain = float(np.mean(gains))
    if gain > 0 and sign_test(wins, len(gains)) < SIGNIFICANCE:
        return Check(name, "ok", text, gain)
    if wins == len(gains):
        return Check(name, "skipped", f"{text} That is too few photos to judge.", gain)
    return Check(
        name,
        "warning",
        f"{text} That could be chance: the maps may not show what this model relies on.",
        gain,
    )
