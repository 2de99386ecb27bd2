import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from fieldmarks import devices
from fieldmarks.errors import FieldmarksError


def test_the_whole_product_runs_on_a_simulated_gpu(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tests := Path(__file__).parent), prepend=os.pathsep)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "support.simulated", str(tests / "gpu")]
    run = subprocess.run(
        [*command, "-k", "not resnet34 and not efficientnet and not swin"], capture_output=True, text=True
    )
    assert run.returncode == 0 and "skipped" not in run.stdout, run.stdout[-6000:]


@pytest.fixture
def broken_card(monkeypatch):
    """It is counted and gives memory, but runs no kernel."""

    def ones(*shape, device):
        if device != "cpu":
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")
        return torch.full(shape, 1.0)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "ones", ones)
    devices._choice.cache_clear()
    yield
    devices._choice.cache_clear()


@pytest.mark.parametrize("name", ["auto", "spread"])
def test_a_card_that_runs_nothing_gives_way_to_the_cpu(name, broken_card, caplog):
    assert devices.choose_device(name) == torch.device("cpu")
    assert "no kernel image" in devices.device_text(name) and "no kernel image" in caplog.text


def test_such_a_card_is_refused_if_it_was_asked_for(broken_card):
    with pytest.raises(FieldmarksError, match="no kernel image"):
        devices.choose_device("cuda")


def test_pieces_shrink_until_they_fit_and_lose_nothing():
    def run(piece):
        if len(values[piece]) > most:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return [values[piece], -values[piece]]

    values = torch.arange(23)
    for most in (1, 2, 5, 23):  # noqa: B007 (`run` reads it)
        assert [part.tolist() for part in devices.in_pieces(run, 23, 16)] == [
            values.tolist(),
            (-values).tolist(),
        ]
    most = 0
    with pytest.raises(torch.OutOfMemoryError):
        devices.in_pieces(run, 23, 16)
