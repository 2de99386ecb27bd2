import numpy as np

from fieldmarks.analyses.scoring import MethodScore, MethodScores, beside_components, score_rows
from fieldmarks.analyses.selection import Selection
from fieldmarks.scores.protocol import THRESHOLDS, score_overlaps


def test_dcne_keeps_its_own_score_and_its_chance_beside_crp():
    def score(iou, chance=None):
        every = np.ones((4, len(THRESHOLDS), 1))
        return score_overlaps(iou * every, ["beak"], chance and chance * every)

    crp = MethodScores({"CRP-10": MethodScore(10, score(0.2)), "DCNE": MethodScore(10, score(0.3))})
    rows = score_rows(beside_components(Selection("jay", 0), score(0.4, 0.1), [None, crp]))
    assert [(row["method"], row["iou"], row["chance"]) for row in rows] == [
        ("DCNE", 0.4, 0.1),
        ("CRP-10", 0.2, None),
    ]
