"""The paper's search for the loss weights that give the highest S2."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution

from fieldmarks.basis.settings import BasisSettings

# The bounds of the paper's Table 1. For λcc, they span both of the ranges that it tries.
_UIBE_BOUNDS = {
    "sparsity": (1.0, 10.0),
    "max_activation": (1.0, 10.0),
    "inactive": (1.0, 10.0),
    "margin": (0.1, 10.0),
    "coverage": (0.5, 1.0),
}
_CLASSIFIER_BOUNDS = {"classifier": (0.05, 5.0)}


@dataclass(frozen=True)
class Trial:
    settings: BasisSettings
    s2: float


def search_settings(
    s2_of: Callable[[BasisSettings], float],
    start: BasisSettings,
    *,
    uibe_trials: int = 100,
    classifier_trials: int = 20,
) -> Iterator[Trial]:
    """Tune plain UIBE, then λcc with the rest frozen, and yield each trial as it ends.

    `s2_of` learns and scores a basis within the training split. Each stage begins with the values of `start`.
    The search is seeded, so with a cached `s2_of` it resumes where it stopped.
    """
    best = start
    trials = []
    for trial in _stage(s2_of, start.without_classifier_loss(), _UIBE_BOUNDS, uibe_trials):
        trials.append(trial)
        yield trial
    if trials:
        best = replace(max(trials, key=lambda trial: trial.s2).settings, classifier=start.classifier)
    yield from _stage(s2_of, best, _CLASSIFIER_BOUNDS, classifier_trials)


def _stage(
    s2_of: Callable[[BasisSettings], float],
    start: BasisSettings,
    bounds: dict[str, tuple[float, float]],
    trials: int,
) -> Iterator[Trial]:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        direction="maximize", sampler=optuna.samplers.TPESampler(seed=start.seed % 2**32)
    )
    study.enqueue_trial(
        {name: min(max(getattr(start, name), low), high) for name, (low, high) in bounds.items()}
    )
    space: dict[str, BaseDistribution] = {
        name: FloatDistribution(*ends, log=True) for name, ends in bounds.items()
    }
    for _ in range(trials):
        asked = study.ask(space)
        settings = replace(start, **asked.params)
        s2 = s2_of(settings)
        study.tell(asked, s2)
        yield Trial(settings, s2)
