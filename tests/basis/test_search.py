import math
from dataclasses import replace

import torch

from fieldmarks.basis.dissection import ImageLabels
from fieldmarks.basis.search import held_out_s2, search_settings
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


def test_held_out_s2_is_high_only_where_the_scored_masks_fit():
    torch.manual_seed(0)
    masks = torch.nn.functional.one_hot(torch.randint(8, (48, 4, 4))).movedim(-1, 1).bool()
    activations = masks + 0.05 * torch.randn(masks.shape)
    images = [ImageLabels(mask, range(8)) for mask in masks]

    def s2(scored):
        return held_out_s2(
            BasisSettings(max_epochs=5),
            activations=[activations[:32]],
            head=lambda x: x.mean((2, 3)),
            labelling=[(activations[:32], images[:32])],
            scoring=[(activations[32:], scored)],
            categories=["object"] * 8,
        )

    assert s2(images[32:]) > 7 and s2(images[:16]) < 1
