"""Run with `pytest tests/gpu`. They need no network. Without a GPU, tests/test_devices.py simulates one."""

import pytest
import torch
import torchvision
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import fieldmarks
from fieldmarks import demo
from fieldmarks.analyses.engine import network_of
from fieldmarks.analyses.maps import maps_of_each, neuron_relevances
from fieldmarks.concepts import nmf
from fieldmarks.devices import choose_device
from fieldmarks.models.classifier import Classifier
from fieldmarks.relevance import explanation
from fieldmarks.relevance.capture import prepare
from fieldmarks.study.model import classifier_of
from fieldmarks.tasks.store import Store
from support.architectures import built, timm_swin, timm_vit
from support.networks import with_statistics
from support.small import FIRST, NAMES, ONE_PASS, QUICK, SECOND, open_small, write_stamped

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


@pytest.mark.parametrize("recipe", ["default", "exact", "paper"])
def test_a_class_gives_the_cpus_concepts_every_time(recipe, photos):
    def found(device):
        Store().free()
        concepts = open_small(photos, device=device).discover(FIRST, **QUICK, recipe=recipe)
        return concepts.result.found, concepts.components(concepts.files[-1])

    (on_cpu, _), (first, pixels), (second, again) = found("cpu"), found("auto"), found("auto")
    assert (first.shares == second.shares).all() and (pixels == again).all()
    assert (first.labels == second.labels).all() and (first.labels == on_cpu.labels).mean() > 0.9
    assert first.shares == pytest.approx(on_cpu.shares, abs=0.01)


def test_the_check_the_evidence_and_a_basis(small):
    assert classifier_of(small.study).device == DEVICE and small.check().verdict == "ok"
    found = small.discover(FIRST, **QUICK)
    assert any(evidence.removal.matters for evidence in found.shortcuts())
    assert found.contrast(small.discover(SECOND, **QUICK)) and found.present(found.files[0])
    bases = small.learn_bases(settings=fieldmarks.BasisSettings(max_epochs=3))
    assert bases.detectors().explained > 0.5 and len(bases.match(found)) == len(found.concepts)


@pytest.mark.parametrize("kind", [timm_vit, timm_swin])
def test_a_transformer_has_the_same_scores_every_time(kind, photos, masks):
    def scores(device):
        Store().free()
        options = {"size": 32, "class_names": NAMES[:3], "annotations": masks, "device": device}
        found = fieldmarks.open_study(built(kind), photos, **options).discover(FIRST, **ONE_PASS, target=0)
        return [method.score.iou.mean for method in found.compare_methods().values()]

    assert (first := scores("auto")) == scores("auto") and first == pytest.approx(scores("cpu"), abs=0.02)


def test_pooling_to_a_size_that_does_not_divide_the_inputs(photos):
    layers = [nn.Conv2d(3, 8, 5, 4), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(7)]
    module = nn.Sequential(*layers, nn.Flatten(), nn.Linear(8 * 7 * 7, 2))
    study = fieldmarks.open_study(module, photos, size=48, class_names=[FIRST, SECOND])
    for recipe in ("default", "exact"):
        assert len(study.discover(FIRST, **QUICK, recipe=recipe).files) == 8


def test_the_audit_finds_the_watermark_and_the_repair_takes_it_out(tmp_path):
    write_stamped(tmp_path, count=80)  # a proof needs enough held-out photos
    (mark,) = (study := open_small(tmp_path)).audit().problems
    assert (mark.kind, mark.labels, len(mark.files)) == ("mark", [demo.SHORTCUT_SPECIES], 80)
    assert study.repair([mark]).is_fix


def test_a_batch_that_does_not_fit_is_halved(photos, monkeypatch):
    def found():
        Store().free()
        return open_small(photos).discover(FIRST, **ONE_PASS).result.found.shares

    def laid_out(classifier, images):
        if len(images) > 3:
            torch.empty(2**48, device=DEVICE)
        return images.clone()

    expected = found()
    monkeypatch.setattr(Classifier, "laid_out", laid_out)
    assert found() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("radius", [None, 0.12])
def test_the_factorisation_never_waits_for_the_host_in_its_sweeps(radius, monkeypatch):
    class Waits(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            result = operation(*args, **kwargs or {})
            assert not (torch.is_tensor(result) and result.is_cpu and result.dim()), operation
            assert operation is not torch.ops.aten._local_scalar_dense.default
            return result

    maps = torch.rand(3, 12, 20, 20, generator=torch.Generator().manual_seed(0)).to(DEVICE)
    alone, start = nmf.factorise(maps[1], 4, radius=radius)[1], nmf._start(maps, 4)
    monkeypatch.setattr(nmf, "_start", lambda *_: start)
    with Waits():
        together = nmf.factorise(maps, 4, radius=radius)[1]
    assert together[1].cpu().numpy() == pytest.approx(alone.cpu().numpy(), abs=1e-3)


def test_exact_maps_wait_for_the_gpu_as_often_for_eight_photos_as_for_two(photos):
    class Waits(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            result = operation(*args, **kwargs or {})
            is_read = torch.is_tensor(args[0]) and not args[0].is_cpu if args else False
            is_on_host = result.is_cpu if torch.is_tensor(result) else isinstance(result, int | float)
            self.count += is_read and is_on_host
            return result

    def waits(count):
        Store().free()
        study = open_small(photos).study
        files, network = study.catalogue.classes[FIRST][:count], network_of(classifier_of(study))
        with Waits() as seen:
            assert len(neuron_relevances(study, files, 0, "same-sign")) == count
            assert len(maps_of_each(study, files, 0, "same-sign", network.neurons[-5:])) == count
        return seen.count

    assert 0 < waits(8) == waits(2)


def test_a_batch_of_photos_is_ranked_as_each_is_on_the_cpu():
    torch.manual_seed(0)
    module, images = with_statistics(torchvision.models.resnet18(), 64), torch.randn(3, 3, 64, 64)
    network, rules = prepare(module, images.shape[1:]), explanation.RULES["same-sign"]
    expected = [explanation.Explanation(network, image, 3, rules).neuron_relevance() for image in images]
    network = prepare(module.to(DEVICE), images.shape[1:])
    together = explanation.Explanation(network, images.to(DEVICE), 3, rules).each()
    for own, alone in zip(together, expected, strict=True):
        assert (own.neuron_relevance().cpu() - alone).norm() < 1e-2 * alone.norm()
