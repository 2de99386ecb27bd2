import pytest
import torch

from fieldmarks.basis.scores import UNLABELLED, CategoryCount, count_by_category, score_basis


def test_scores_by_hand():
    training = torch.tensor([[0.5, 0.1], [0.3, 0.2], [0.0, 0.1], [0.0, 0.0]])
    validation = torch.tensor([[0.4, 0.0], [0.2, 0.6], [0.0, 0.03], [0.1, 0.0]])
    scores = score_basis(training, validation)
    assert scores.labels.tolist() == [0, 0, 1, UNLABELLED]
    assert scores.s1 == pytest.approx(0.4 + 0.2 + 0.03)
    assert scores.s2 == pytest.approx(0.4 + 0.03)
    assert scores.s3 == pytest.approx(((0.6**2 + 0.8**2 + 0.6**2 + 0.97**2 + 0.1**2) / 8) ** 0.5)
    counts = count_by_category(scores, ["object", "part"])
    assert counts == {"object": CategoryCount(detectors=2, concepts=1), "part": CategoryCount(0, 0)}
