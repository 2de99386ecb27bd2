import pytest
import torch

from fieldmarks.basis import activations as streams
from fieldmarks.errors import FieldmarksError


def test_streamed_moments_match_float64_far_from_the_origin():
    torch.manual_seed(0)
    values = torch.randn(30, 4, 3, 2) + 1000
    moments = streams.measure_moments(values.split(7))
    channels = values.double().transpose(0, 1).flatten(1)
    assert moments.images == 30
    torch.testing.assert_close(moments.mean, channels.mean(1).float())
    torch.testing.assert_close(moments.covariance, channels.cov(correction=0).float(), atol=1e-3, rtol=0)


@pytest.mark.parametrize("window_bytes", [2**20, 200])
def test_shuffles_each_image_once_whatever_the_batching(monkeypatch, window_bytes):
    monkeypatch.setattr(streams, "_SHUFFLE_BYTES", window_bytes)
    values = torch.arange(50 * 4.0).view(50, 2, 2, 1)
    first, second = (
        list(streams.shuffled_batches(values.split(n), images=50, batch_size=8, seed=1)) for n in (3, 50)
    )
    shuffled = torch.cat(first)
    assert max(map(len, first)) <= 8
    assert shuffled.equal(torch.cat(second)) and not shuffled.equal(values)
    assert shuffled[shuffled[:, 0, 0, 0].argsort()].equal(values)


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "no images"),
        ([torch.ones(2, 3)], "convolutional layer"),
        ([torch.ones(1, 3, 2, 2), torch.ones(1, 3, 4, 4)], "one shape"),
        ([torch.full((1, 3, 2, 2), torch.inf)], "not finite"),
    ],
)
def test_refuses_bad_streams(batches, message):
    with pytest.raises(FieldmarksError, match=message):
        streams.measure_moments(batches)
