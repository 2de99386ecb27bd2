import pytest
import torch
from torch import nn

from fieldmarks.basis.basis import Basis
from fieldmarks.basis.influence import logit_contributions, measure_influence, remove_detectors
from fieldmarks.errors import FieldmarksError


@pytest.fixture
def basis():
    torch.manual_seed(0)
    directions = torch.linalg.qr(torch.randn(4, 4)).Q
    return Basis(kind="uibe", directions=directions, thresholds=torch.tensor([-0.5, 1, 1.5, 99]))


def pooled_head():
    return nn.Sequential(nn.AvgPool2d(3), nn.Flatten(), nn.Linear(4, 5, bias=False))


def convolutional_head():
    return nn.Sequential(nn.ReLU(inplace=True), nn.Conv2d(4, 5, 3), nn.Flatten())


def test_removal_silences_only_the_chosen_detectors(basis):
    activations = torch.randn(5, 4, 3, 3)
    expected = basis.distances(activations).clone()
    expected[:, :2].clamp_(max=0)
    torch.testing.assert_close(basis.distances(remove_detectors(basis, activations, [1, 0, 1])), expected)


@pytest.mark.parametrize("make_head", [pooled_head, convolutional_head])
def test_influence_matches_removal_one_by_one(basis, make_head):
    head, activations = make_head(), torch.randn(30, 4, 3, 3)
    influence = measure_influence(basis, head, activations.split(7))
    for detector in range(3):
        shown = activations[basis.distances(activations)[:, detector].amax((1, 2)) > 0]
        before, after = head(shown.clone()), head(remove_detectors(basis, shown, [detector]))
        assert influence.images[detector] == len(shown)
        torch.testing.assert_close(influence.logit_push[detector], (before - after).mean(0))
        torch.testing.assert_close(
            influence.probability_push[detector], (before.softmax(1) - after.softmax(1)).mean(0)
        )
        torch.testing.assert_close(
            influence.flipped[detector], (before.argmax(1) != after.argmax(1)).float().mean()
        )
    assert influence.images[3] == 0 and not influence.logit_push[3].any()
    chosen = measure_influence(basis, head, [activations], detectors=[2])
    torch.testing.assert_close(chosen.logit_push[0], influence.logit_push[2])


def test_contributions_are_exact_under_a_linear_head(basis):
    head, activations = pooled_head(), torch.randn(6, 4, 3, 3)
    drops = [(head(activations) - head(remove_detectors(basis, activations, [d])))[:, 2] for d in range(4)]
    torch.testing.assert_close(logit_contributions(basis, head, activations, 2), torch.stack(drops, 1))


def test_refuses_unknown_detectors_and_outputs(basis):
    with pytest.raises(FieldmarksError, match="no detector 4"):
        remove_detectors(basis, torch.ones(1, 4, 3, 3), [4])
    with pytest.raises(FieldmarksError, match="no output 5"):
        logit_contributions(basis, pooled_head(), torch.ones(1, 4, 3, 3), 5)
