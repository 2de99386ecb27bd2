import pytest

from fieldmarks.basis.schedule import rate_factor, should_stop


def test_the_rate_falls_after_each_plateau_of_ten_epochs():
    factors = [rate_factor([1.0] * epochs, max_epochs=300) for epochs in (0, 10, 11, 20, 21)]
    assert factors == pytest.approx([1, 1, 0.1, 0.1, 0.01])


def test_the_last_sixth_settles():
    assert [rate_factor(range(0, -epochs, -1), max_epochs=12) for epochs in (9, 10, 11)] == [1, 0.1, 0.1]


def test_stops_early_only_on_small_gains():
    creeping = [1 - 0.0001 * epoch for epoch in range(16)]
    assert should_stop(creeping, max_epochs=300)
    assert not should_stop(creeping[:-1], max_epochs=300)
    assert not should_stop(range(0, -50, -1), max_epochs=300)
    assert should_stop([2, 1], max_epochs=2)
