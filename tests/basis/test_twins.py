import numpy as np

from fieldmarks.basis.twins import fold_twins


def test_detectors_fold_under_the_first_with_their_label_or_their_look():
    left, right = np.array([[1, -1]]), np.array([[-1, 1]])
    distances = np.array([[place] * 2 for place in (left, right, left, right, left)])
    top = np.array([[0, 1], [2, 3], [1, 0], [0, 1], [4, 5]])
    folded = fold_twins(range(5), ["bib", "bib", None, None, None], top, distances)
    assert folded == {0: [1, 2], 3: [], 4: []}
