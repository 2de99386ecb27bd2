"""Training a model's late stage to answer alike with a cue and without it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmarks.models.late_stage import LateStage

# Chosen to fit two minutes on two cores, and tried on the tuning half of benchmarks/repair.py.
PAIRS_IN_BATCH, LEARNING_RATE, SAME_ANSWER = 12, 2e-4, 0.05
FEWEST_STEPS, MOST_STEPS, PAIRS_TO_A_STEP = 90, 900, 6
CHECKS, BLENDS = (
    3,
    (1.0, 0.7),
)  # the settings to choose from: when to stop, and how much of the change to keep
KEEP_OTHERS = 0.1  # the weight of holding still the outputs that no photo stands for


@dataclass(frozen=True)
class Views:
    """Photos and their counter-examples."""

    encoded: Tensor
    truth: Tensor  # bool [views, outputs]
    pairs: Tensor  # [pairs, 2]: two views of one photo, or the same view twice
    groups: Tensor  # [pairs]; each group counts as much as its share in `shares`
    shares: Tensor


@dataclass(frozen=True)
class Setting:
    steps: int
    blend: float
    score: float  # on the inner split


def train(
    stage: LateStage, learned: Views, inner: Views, *, multi_label: bool, report: Callable[[int, int], None]
) -> Setting:
    """Leaves the stage with the weights that do best on the `inner` views."""
    start = [weight.detach().clone() for weight in stage.weights]
    steps = min(MOST_STEPS, max(FEWEST_STEPS, len(learned.pairs) // PAIRS_TO_A_STEP)) // CHECKS * CHECKS
    best, chosen = start, Setting(0, 0, -1)
    for step in _steps(stage, learned, steps, multi_label):
        report(step, steps)
        if step % (steps // CHECKS) == 0:
            now = [weight.detach().clone() for weight in stage.weights]
            for blend in BLENDS:
                stage.load(blended := [old.lerp(new, blend) for old, new in zip(start, now, strict=True)])
                if (score := _score(stage, inner, multi_label)) > chosen.score:
                    best, chosen = blended, Setting(step, blend, score)
            stage.load(now)
    stage.load(best)
    return chosen


def _steps(stage: LateStage, views: Views, steps: int, multi_label: bool) -> Iterator[int]:
    known, generator = views.truth.any(0), torch.Generator().manual_seed(0)
    before = None if known.all() else _logits(stage, views.encoded)
    chances = (views.shares / views.groups.bincount(minlength=len(views.shares)))[views.groups]
    optimiser = torch.optim.Adam([weight.requires_grad_() for weight in stage.weights], LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, steps, pct_start=0.15, cycle_momentum=False
    )
    for step in range(1, steps + 1):
        rows = views.pairs[torch.multinomial(chances, PAIRS_IN_BATCH, True, generator=generator)].T.flatten()
        with torch.enable_grad():
            logits = stage.logits(views.encoded[rows].to(known.device).float())
            own = logits[:, known] - (0 if multi_label else logits[:, known].mean(1, keepdim=True))
            loss = -_log_likelihood(logits, views.truth[rows], known, multi_label).mean()
            loss = loss + SAME_ANSWER * F.mse_loss(own[:PAIRS_IN_BATCH], own[PAIRS_IN_BATCH:])
            if before is not None:
                loss = loss + KEEP_OTHERS * F.mse_loss(logits[:, ~known], before[rows][:, ~known])
            optimiser.zero_grad()
            loss.backward()
        torch.nn.utils.clip_grad_norm_(stage.weights, 1.0)
        optimiser.step()
        schedule.step()
        yield step


def _log_likelihood(logits: Tensor, truth: Tensor, known: Tensor, multi_label: bool) -> Tensor:
    if multi_label:
        return F.logsigmoid(logits.where(truth, -logits))[:, known].mean(1)
    return logits.log_softmax(1).where(truth, -torch.inf).logsumexp(1)


def _score(stage: LateStage, views: Views, multi_label: bool) -> float:
    """The mean and the worst group's probability of being right, which is steadier than their accuracy."""
    logits = _logits(stage, views.encoded)
    right = _log_likelihood(logits, views.truth, views.truth.any(0), multi_label).exp().cpu()[views.pairs]
    means = torch.cat([right[views.groups == group].mean(0) for group in views.groups.unique()])
    return float(means.mean() + means.min()) / 2


@torch.no_grad()
def _logits(stage: LateStage, encoded: Tensor) -> Tensor:
    device = stage.weights[0].device
    return torch.cat([stage.logits(part.to(device).float()) for part in encoded.split(2 * PAIRS_IN_BATCH)])
