import torch

from fieldmarks.basis.head import starts_with_average_pool


def test_tells_average_pooling_from_other_heads():
    torch.manual_seed(0)
    varied = torch.randn(3, 4, 5, 5)
    flat = varied[..., :1, :1].expand_as(varied)
    for activations in (varied, flat):
        assert starts_with_average_pool(lambda x: x.mean((2, 3)).tanh(), activations)
        assert not starts_with_average_pool(lambda x: x.amax((2, 3)), activations)
        assert not starts_with_average_pool(lambda x: x.flatten(1), activations)
    assert not starts_with_average_pool(lambda x: x.relu().mean((2, 3)), varied)
