"""Each fast routine against an independent reference."""

from dataclasses import replace

import numpy as np
import pytest
import scipy
from sklearn.linear_model import Ridge

from fieldmarks.audit.effects import Effect
from fieldmarks.audit.separation import association, separation
from fieldmarks.audit.voting import RIDGE, votes
from fieldmarks.statistics import change_estimate, share_estimate


@pytest.mark.parametrize("seed", range(4))
def test_the_separation_is_kolmogorov_and_smirnovs(seed):
    random = np.random.default_rng(seed)
    is_own = random.random(90) < 0.3
    values = (random.normal(size=90) + is_own).round(1)
    found = separation(values, is_own)
    assert found.gap == pytest.approx(scipy.stats.ks_2samp(values[is_own], values[~is_own], "less").statistic)
    assert (values[is_own] > found.cut).mean() == pytest.approx(found.own)


def test_the_association_is_fishers():
    has, fails = np.arange(30) < 9, np.arange(30) % 20 < 6
    table = scipy.stats.contingency.crosstab(has, fails).count
    assert association(has, fails) == pytest.approx(scipy.stats.fisher_exact(table, "greater").pvalue)


@pytest.mark.parametrize(("count", "trials"), [(0, 12), (7, 60), (60, 60)])
def test_a_shares_interval_is_wilsons(count, trials):
    found, expected = (
        share_estimate(count, trials),
        scipy.stats.binomtest(count, trials).proportion_ci(method="wilson"),
    )
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-4)


def test_the_votes_are_those_of_a_ridge_fitted_without_each_photo():
    random, labels = np.random.default_rng(0), np.arange(45) % 3
    points = random.normal(size=(45, 12)) + 2.5 * np.eye(3, 12)[labels]
    labels[0] = 2
    rivals, leads = votes(points, labels)
    points = (points - points.mean(0)) / points.std(0)
    for row in range(6):
        rest = np.arange(45) != row
        scores = Ridge(RIDGE * 12).fit(points[rest], np.eye(3)[labels[rest]]).predict(points[[row]])[0]
        assert leads[row] == pytest.approx(
            np.delete(scores, labels[row]).max() - scores[labels[row]], abs=1e-3
        )
    assert leads[0] > 0 > np.median(leads) and rivals[0] == 0


def effect(flips, control, shift=2.0):
    odds = np.random.default_rng(0).normal(size=(2, 60)) + np.array([[shift], [0]])
    return Effect.of(np.arange(60) < np.array([[flips], [control]]), odds)


def test_dependence_takes_flips_beyond_the_control_and_allows_for_the_number_of_tests():
    assert effect(12, 1).shows_dependence
    assert not any(one.shows_dependence for one in (effect(30, 27), effect(4, 0), effect(12, 1, shift=0)))
    weak = effect(12, 1, shift=0.45)
    assert weak.shows_dependence and not replace(weak, tests=10**6).shows_dependence


def test_the_interval_of_a_change_covers_the_truth_also_where_little_changes():
    random, same = np.random.default_rng(0), np.ones(60, bool)
    assert change_estimate(same, same).low < -0.02 < 0.02 < change_estimate(same, same).high
    for gain, loss in ((0.02, 0.0), (0.2, 0.05)):
        draws = random.choice(3, (500, 60), p=[gain, loss, 1 - gain - loss])
        found = [change_estimate(draw != 0, draw != 1) for draw in draws]
        assert np.mean([one.low <= gain - loss <= one.high for one in found]) >= 0.93
