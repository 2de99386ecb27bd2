import numpy as np
import pytest

from fieldmarks.annotations.shapes import expand_runs, polygon


def inside(x, y, points):
    """By the winding angle: a point is inside if the outline goes round it an odd number of times."""
    rays = points[:, 0] - x + 1j * (points[:, 1] - y)
    return round(np.angle(np.roll(rays, 1) / rays).sum() / (2 * np.pi)) % 2 == 1


@pytest.mark.parametrize("seed", range(10))
def test_polygons_equal_a_test_of_each_point(seed):
    points = np.random.default_rng(seed).uniform(-5, 25, (3 + seed, 2))
    xs, ys = np.linspace(0, 20, 23), np.linspace(2, 18, 17)
    assert polygon(points).sample(xs, ys).tolist() == [[inside(x, y, points) for x in xs] for y in ys]


@pytest.mark.parametrize("runs", [[3], [10**15], [9, -3]])
def test_runs_must_fill_their_mask(runs):
    with pytest.raises(ValueError, match="add up"):
        expand_runs(runs, (2, 3))
