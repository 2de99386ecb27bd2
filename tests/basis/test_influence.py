import pytest
import torch
from torch import nn

from fieldmarks.basis.basis import Basis
from fieldmarks.basis.influence import logit_contributions, remove_detectors
from fieldmarks.errors import FieldmarksError


@pytest.fixture
def basis():
    torch.manual_seed(0)
    directions = torch.linalg.qr(torch.randn(4, 4)).Q
    return Basis(kind="uibe", directions=directions, thresholds=torch.tensor([-0.5, 1, 1.5, 99]))


def pooled_head():
    return nn.Sequential(nn.AvgPool2d(3), nn.Flatten(), nn.Linear(4, 5, bias=False))


def test_removal_silences_only_the_chosen_detectors(basis):
    activations = torch.randn(5, 4, 3, 3)
    expected = basis.distances(activations).clone()
    expected[:, :2].clamp_(max=0)
    torch.testing.assert_close(basis.distances(remove_detectors(basis, activations, [1, 0, 1])), expected)


def test_contributions_are_exact_under_a_linear_head(basis):
    head, activations = pooled_head(), torch.randn(6, 4, 3, 3)
    drops = [(head(activations) - head(remove_detectors(basis, activations, [d])))[:, 2] for d in range(4)]
    torch.testing.assert_close(logit_contributions(basis, head, activations, 2), torch.stack(drops, 1))


def test_refuses_unknown_detectors_and_outputs(basis):
    with pytest.raises(FieldmarksError, match="no detector 4"):
        remove_detectors(basis, torch.ones(1, 4, 3, 3), [4])
    with pytest.raises(FieldmarksError, match="no output 5"):
        logit_contributions(basis, pooled_head(), torch.ones(1, 4, 3, 3), 5)
