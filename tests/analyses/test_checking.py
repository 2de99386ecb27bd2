import pytest
import timm
import torch
import torchvision
from scipy.stats import binomtest

import fieldmarks
from fieldmarks.analyses.checking import model
from fieldmarks.analyses.checking.maps import deletion
from fieldmarks.analyses.engine import network_of
from fieldmarks.analyses.one_pass import CPU_BATCH
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.relevance import layers, packed, reference
from fieldmarks.relevance.explanation import RULES
from fieldmarks.statistics import sign_test
from fieldmarks.study.model import classifier_of
from fieldmarks.tasks.store import Store
from support.networks import Gated, Normed, Residual, seeded, with_statistics
from support.small import NAMES, open_small

FAMILIES = [
    "torchvision/resnet18",
    "torchvision/wide_resnet50_2",
    "torchvision/regnet_y_400mf",
    "torchvision/alexnet",
    "torchvision/densenet121",
    "torchvision/mobilenet_v2",
    "torchvision/mobilenet_v3_small",
    "torchvision/efficientnet_b0",
    "torchvision/convnext_tiny",
    "torchvision/inception_v3",
    "timm/seresnext26d_32x4d",
    "timm/regnety_002",
    "timm/vgg11",
    "timm/tf_efficientnet_b0",
    "timm/convnext_atto",
]


def statuses(check):
    return {one.name: one.status for one in check.checks}


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_passes_the_structural_tests(name):
    torch.manual_seed(0)
    library, architecture = name.split("/")
    options = {"init_weights": False, "aux_logits": False} if "inception" in name else {}
    module = (timm.create_model if library == "timm" else torchvision.models.get_model)(
        architecture, num_classes=4, **options
    )
    side = 96 if "inception" in name else 64
    check = fieldmarks.check_model(with_statistics(module, side), size=side)
    assert check.verdict != "unsupported", check
    assert statuses(check)["Agreement with zennit-crp"] == "ok"


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("kind", [Residual, Gated, Normed])
def test_hand_written_networks_pass(kind):
    assert fieldmarks.check_model(seeded(kind), size=12).verdict != "unsupported"


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "mobilenetv3_large_100.ra_in1k"])
def test_pretrained_models_pass_all_of_it(name, real_data, pretrained):
    assert set(statuses(fieldmarks.check_model(pretrained(name), real_data / "groceries")).values()) == {"ok"}


def test_a_broken_rule_fails(small, monkeypatch):
    monkeypatch.setattr(layers.Add, "routes", lambda self, visit: [(0, []), (1, [])])
    check = small.check()
    assert check.verdict == "unsupported" and statuses(check)["Agreement with zennit-crp"] == "failed"


def test_the_wrong_class_order_shows_as_accuracy_near_chance(photos):
    assert open_small(photos).check().verdict == "ok"
    check = open_small(photos, class_names=NAMES[::-1]).check()
    assert check.verdict == "warning" and "order of the class names" in check.checks[-1].text


def test_a_transformers_check_says_why_it_has_no_exact_maps():
    check = fieldmarks.check_model(timm.create_model("vit_tiny_patch16_224", depth=1))
    assert statuses(check)["Exact maps"] == "skipped" and "attention" in check.checks[1].text


def test_a_broken_packed_engine_fails(small, monkeypatch):
    original = packed.Packed.dense
    monkeypatch.setattr(packed.Packed, "dense", lambda self: original(self).flip(-1))
    assert statuses(small.check())["Agreement with zennit-crp"] == "failed"


def test_a_fault_in_the_default_rules_alone_fails_their_check_alone(photos, monkeypatch):
    monkeypatch.setitem(RULES, "same-sign", layers.Rules())
    assert open_small(photos).check().verdict == "unsupported"
    assert open_small(photos).check(recipe="paper").verdict != "unsupported"


def test_gamma_maps_are_sound_and_would_not_pass_if_they_collapsed(real_data, pretrained, monkeypatch):
    def spikes():
        Store().free()
        check = fieldmarks.check_model(pretrained("resnet18.a1_in1k"), real_data / "groceries", rules="gamma")
        return statuses(check)["Spikes"]

    monkeypatch.setattr(model, "MAPPED_PHOTOS", 1)
    assert spikes() == "ok"
    monkeypatch.setattr(reference, "_same_sign_norm", reference.zennit_rules.Norm)
    assert spikes() == "warning"


@pytest.mark.parametrize(
    ("wins", "photos", "status"), [(3, 6, "warning"), (11, 16, "warning"), (12, 16, "ok"), (4, 4, "skipped")]
)
def test_deleting_must_beat_a_coin(wins, photos, status):
    assert deletion([1.0] * wins + [-0.1] * (photos - wins)).status == status
    assert sign_test(wins, photos) == pytest.approx(binomtest(wins, photos, alternative="greater").pvalue)


def test_a_check_can_be_stopped_between_any_two_batches(small):
    batches, unreported = [], []
    classifier = classifier_of(small.study)
    classifier.batch = 2
    _ = classifier.neuron_layers, network_of(classifier), small.classes()
    classifier.module.register_forward_pre_hook(lambda _, images: batches.append(len(images[0])))
    small.study.session.report = lambda progress: (unreported.append(sum(batches)), batches.clear())
    model.check_study(small.study, Recipe())
    assert 0 < max(unreported) <= CPU_BATCH < len(small.study.catalogue.labels)
