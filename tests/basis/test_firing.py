import pytest
import torch

from fieldmarks.basis.basis import Basis
from fieldmarks.basis.firing import heatmap_overlap, measure_usage, top_patches

BASIS = Basis(kind="natural", directions=torch.eye(3), thresholds=torch.full((3,), 0.5))
ROW = torch.tensor([[1.0, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 0]]).view(1, 3, 1, 4)


def test_usage_by_hand():
    usage = measure_usage(BASIS, [ROW, ROW])
    assert (usage.firing.tolist(), usage.explained, usage.dead) == ([0.5, 0.5, 0], 0.75, [2])


@pytest.mark.parametrize("count", [4, 50])
def test_top_patches_are_the_peaks_of_the_best_images(count):
    torch.manual_seed(0)
    values = torch.randn(20, 3, 2, 5)
    top = top_patches(BASIS, values.split(3), count=count)
    peaks, images = values.amax((2, 3)).T.sort(descending=True)
    assert top.images.equal(images[:, :count])
    assert values[top.images, torch.arange(3)[:, None], top.rows, top.columns].equal(peaks[:, :count])
    torch.testing.assert_close(top.distances, peaks[:, :count] - 0.5)


def test_heatmap_overlap_by_hand():
    heatmaps = torch.tensor([[8.0, 8, 4, 4, 0, 0, -9, -9], [0] * 8]).view(1, 2, 1, 8)  # pools to 1, 0.5, 0, 0
    overlap = heatmap_overlap(BASIS, [(ROW, heatmaps), (ROW, 0 * heatmaps)])
    torch.testing.assert_close(overlap, torch.tensor([[1.5 / 2, 0.5 / 3, 0], [0, 0, 0]]))
