"""Run with `pytest tests/gpu`. They need no network, and skip without a GPU."""

import pytest
import torch
import torchvision

import fieldmarks
from fieldmarks.devices import choose_device
from fieldmarks.relevance import explanation
from fieldmarks.study.model import classifier_of
from fieldmarks.tasks.store import Store
from support.networks import with_statistics
from support.small import FIRST, QUICK, open_small

DEVICE = choose_device()
pytestmark = pytest.mark.skipif(DEVICE.type == "cpu", reason="there is no GPU")


@pytest.mark.parametrize("name", ["resnet34", "vgg11_bn", "efficientnet_b0"])
def test_maps_equal_the_cpus_at_any_batch_size(name, monkeypatch):
    torch.manual_seed(0)
    module, image = with_statistics(torchvision.models.get_model(name), 128), torch.randn(3, 128, 128)
    layers = [
        layer
        for layer, part in module.named_modules()
        if isinstance(part, torch.nn.Conv2d) and ".fc" not in layer
    ]
    neurons = [(layer, channel) for layer in layers for channel in (0, 1)]
    expected = fieldmarks.conditional_maps(module, image, 3, neurons).flatten(1)
    for free in (explanation.free_bytes, lambda device: 1):
        monkeypatch.setattr(explanation, "free_bytes", free)
        maps = fieldmarks.conditional_maps(module.to(DEVICE), image, 3, neurons)
        errors = (maps.cpu().flatten(1) - expected).norm(dim=1) / expected.norm(dim=1).clamp(min=1e-30)
        assert maps.device == DEVICE and errors.median() < 1e-3 and errors.max() < 2e-2


def test_a_class_gives_the_cpus_concepts_every_time(photos):
    def found(device):
        Store().free()
        return open_small(photos, device=device).discover(FIRST, **QUICK).result.found

    on_cpu, first, second = found("cpu"), found("auto"), found("auto")
    assert (first.labels == second.labels).all() and (first.labels == on_cpu.labels).mean() > 0.9
    assert first.shares == pytest.approx(on_cpu.shares, abs=0.01)


def test_the_check_the_evidence_and_a_basis(small):
    assert classifier_of(small.study).device == DEVICE and small.check().verdict == "ok"
    assert any(evidence.removal.matters for evidence in small.discover(FIRST, **QUICK).shortcuts())
    assert small.learn_bases(settings=fieldmarks.BasisSettings(max_epochs=3)).detectors().explained > 0.5
