"""The classifier against the module that it wraps."""

import copy
from collections import namedtuple
from types import SimpleNamespace

import pytest
import timm
import torch
import torchvision
from torch import nn

from fieldmarks.errors import FieldmarksError
from fieldmarks.models.classifier import Classifier
from support.networks import Gated, Normed, Residual, seeded, with_statistics
from support.swatches import Colours

IMAGES = torch.randn(11, 3, 32, 32, generator=torch.Generator().manual_seed(1))


class Returning(Colours):
    def __init__(self, returns):
        super().__init__()
        torch.manual_seed(0)
        self.returns, self.second, self.third = returns, nn.Linear(3, 3), nn.Linear(3, 7)

    def forward(self, images):
        embedding = self.embed(images)
        return self.returns(self, embedding, self.head(embedding))


def classifier(module, side=32, **options):
    return Classifier(copy.deepcopy(module), (3, side, side), **options)


MODELS = {
    "resnet": lambda: with_statistics(torchvision.models.resnet18(num_classes=4), 32),
    "convnext": lambda: timm.create_model("convnext_atto", num_classes=4),
    "swin": lambda: timm.create_model(
        "swin_tiny_patch4_window7_224", img_size=32, depths=(2, 2), num_heads=(3, 6), window_size=4
    ),
    "vit": lambda: timm.create_model("vit_tiny_patch16_224", img_size=32, patch_size=8, depth=2),
}


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("kind", [*MODELS, Residual, Gated, Normed])
@pytest.mark.parametrize("count", [1, 11])
def test_logits_and_each_head_agree_with_the_module(kind, count):
    torch.manual_seed(0)
    module, side = (MODELS[kind]().eval(), 32) if kind in MODELS else (seeded(kind), 12)
    wrapped, images = classifier(module, side), IMAGES[:count, :, :side, :side]
    expected = module(images).detach()
    torch.testing.assert_close(wrapped.logits(images), expected, atol=1e-4, rtol=1e-3)
    cuts = [name for name, layer in wrapped.layers.items() if layer.is_cut]
    assert cuts and not wrapped.steps_vary
    for name in cuts:
        activations = wrapped.activations(images, name)
        assert activations.shape[1:] == wrapped.layers[name].grid.shape
        if not wrapped.layers[name].grid.extra_tokens:
            torch.testing.assert_close(wrapped.head(name)(activations), expected, atol=1e-4, rtol=1e-3)


def test_activations_are_those_that_a_hook_sees_under_the_released_layer_names():
    module, seen = MODELS["resnet"](), []
    wrapped = classifier(module, 64)
    module.layer3.register_forward_hook(lambda *call: seen.append(call[2].detach()))
    module(images := torch.randn(3, 3, 64, 64))
    assert [name for name, layer in wrapped.layers.items() if layer.is_cut][:3] == [
        "relu",
        "layer1.0.relu",
        "layer1.1.relu",
    ]
    for found in (
        wrapped.activations(images, "layer3.1.relu"),
        wrapped.logits_and_activations(images, "layer3.1.relu")[1],
    ):
        torch.testing.assert_close(found, seen[0], atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    "returns",
    [
        lambda _, embedding, logits: (embedding, logits),
        lambda _, embedding, logits: (nn.functional.normalize(embedding), logits),
        lambda _, embedding, logits: [logits, logits.softmax(1), logits.argmax(1)],
        lambda self, embedding, logits: {"aux": self.second(embedding), "logits": logits},
        lambda _, embedding, logits: {"out": {"embedding": embedding, "scores": logits}},
        lambda _, embedding, logits: SimpleNamespace(hidden=embedding, scores=logits, loss=None),
        lambda _, embedding, logits: namedtuple("Output", "first second")(embedding, logits),
        lambda self, embedding, logits: (self.third(embedding), logits),
        lambda _, embedding, logits: logits[:, :, None, None],
        lambda _, embedding, logits: logits.squeeze(),
        lambda _, embedding, logits: logits.softmax(1),
        lambda _, embedding, logits: logits.log_softmax(-1).float(),
        lambda _, embedding, logits: logits.sigmoid_(),
        lambda _, embedding, logits: logits if embedding.sum() > -1 else -logits,
    ],
)
def test_the_logits_are_found_in_whatever_a_model_returns(returns):
    found = classifier(Returning(returns), classes=3)
    for images in (30 * IMAGES, IMAGES[:1]):  # the first saturate a softmax
        torch.testing.assert_close(found.logits(images), Colours()(images).detach())


def test_two_heads_are_asked_about():
    module = Returning(lambda self, embedding, logits: (self.second(embedding), logits))
    with pytest.raises(FieldmarksError, match=r"0 \(3 values\) and 1 \(3 values\).*--output"):
        classifier(module, classes=3)
    first, second = (classifier(module, output=name) for name in "01")
    torch.testing.assert_close(second.logits(IMAGES), Colours()(IMAGES).detach())
    assert first.fingerprint != second.fingerprint
    with pytest.raises(FieldmarksError, match="no output '2'"):
        classifier(module, output="2")


@pytest.mark.parametrize(
    "returns",
    [
        lambda _, embedding, logits: logits.sigmoid(),
        lambda _, embedding, logits: logits.softmax(1),
        lambda self, embedding, logits: (logits.softmax(1) + self.second(embedding).softmax(1)) / 2,
        lambda self, embedding, logits: (logits.sigmoid() + self.second(embedding).sigmoid()) / 2,
    ],
)
def test_probabilities_are_the_models_own(returns):
    module = Returning(returns)
    torch.testing.assert_close(classifier(module).probabilities(IMAGES), module(IMAGES).detach())


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_compiled_model_predicts_and_says_why_it_has_no_layers():
    found, other = (classifier(torch.jit.script(Colours(order))) for order in ((0, 1, 2), (1, 2, 0)))
    torch.testing.assert_close(found.logits(IMAGES), Colours()(IMAGES).detach())
    assert found.fingerprint != other.fingerprint
    with pytest.raises(FieldmarksError, match="TorchScript"):
        found.activations(IMAGES, found.middle)


def test_the_fingerprint_follows_weights_steps_and_branches_not_taken():
    def branching(factor):
        module = Returning(
            lambda self, embedding, logits: logits if embedding.max() < 99 else self.factor * logits
        )
        module.factor = factor
        return module

    modules = [Colours(), Colours(), Colours((1, 2, 0)), Returning(lambda _, __, logits: 2 * logits)]
    prints = [classifier(module).fingerprint for module in (*modules, branching(1), branching(2))]
    assert prints[0] == prints[1] and len(set(prints)) == 5


@pytest.mark.parametrize(
    ("returns", "cause"),
    [
        (lambda _, embedding, logits: logits[:, :, None] * logits[:, None], "one score per class"),
        (lambda _, embedding, logits: logits + torch.rand_like(logits), "each time"),
        (lambda _, embedding, logits: logits / 0, "not finite"),
        (lambda _, embedding, logits: logits.view(5, 5), "can't take a 3×32×32 image"),
    ],
)
def test_what_is_no_classifier_is_refused_with_the_cause(returns, cause):
    with pytest.raises(FieldmarksError, match=cause):
        classifier(Returning(returns))
