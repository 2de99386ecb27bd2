import torch

from fieldmarks.basis.natural import natural_basis


def test_each_channel_fires_on_its_top_half_percent():
    torch.manual_seed(0)
    values = torch.randn(500, 3, 2, 2)
    basis = natural_basis(values.split(3))
    assert basis.thresholds.equal(values.transpose(0, 1).flatten(1).sort(descending=True).values[:, 10])
    assert (basis.distances(values) > 0).sum((0, 2, 3)).tolist() == [10, 10, 10]
