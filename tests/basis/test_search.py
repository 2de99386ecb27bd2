import math
from dataclasses import replace

from fieldmarks.basis.search import search_settings
from fieldmarks.basis.settings import BasisSettings


def test_tunes_uibe_and_then_the_classifier_weight_alone():
    def s2_of(settings):
        return -abs(math.log(settings.sparsity / 7)) - abs(settings.classifier - 0.3)

    start = BasisSettings()
    trials = list(search_settings(s2_of, start, uibe_trials=20, classifier_trials=12))
    first, second = trials[:20], trials[20:]
    best = max(first, key=lambda trial: trial.s2).settings
    assert first[0].settings == start.without_classifier_loss()
    assert abs(best.sparsity - 7) < 1
    assert [replace(trial.settings, classifier=0) for trial in second] == [best] * 12
    assert abs(max(second, key=lambda trial: trial.s2).settings.classifier - 0.3) < 0.1
    assert trials == list(search_settings(s2_of, start, uibe_trials=20, classifier_trials=12))
