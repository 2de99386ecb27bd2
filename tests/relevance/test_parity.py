"""`conditional_maps` against zennit-crp, run on torchvision's own classes."""

import copy
from functools import partial

import pytest
import torch
import torchvision
from crp.attribution import CondAttribution
from torchvision.models.resnet import Bottleneck, ResNet
from zennit.composites import EpsilonPlusFlat
from zennit.torchvision import ResNetCanonizer, VGGCanonizer

import fieldmarks
from fieldmarks.images import Preprocessing, load_photo
from support.networks import with_statistics


def assert_same_maps(ours, theirs, image, target, canonizer):
    """`theirs` has the same weights and layer names. All maps are computed, and every few compared."""
    layers = [(name, part) for name, part in theirs.named_modules() if isinstance(part, torch.nn.Conv2d)]
    neurons = [
        (name, (7 * n + extra) % part.out_channels)
        for n, (name, part) in enumerate(layers)
        for extra in (0, 1, 2)
    ]
    maps = fieldmarks.conditional_maps(ours, image, target, neurons)
    attribution, composite, errors = CondAttribution(theirs), EpsilonPlusFlat(canonizers=[canonizer]), []
    for (name, channel), found in list(zip(neurons, maps, strict=True))[:: max(1, len(neurons) // 14)]:
        data = image[None].clone().requires_grad_()
        expected = attribution(
            data, [{name: [channel], "y": [target]}], composite, exclude_parallel=True
        ).heatmap[0]
        if expected.any():
            errors.append((found - expected).norm() / expected.norm())
    assert len(errors) >= 6 and torch.tensor(errors).median() < 1e-3 and max(errors) < 2e-2


MODELS = {
    "resnet": torchvision.models.resnet18,
    # Shallow, since a deep untrained network is chaotic: rounding alone changes zennit-crp's own maps by
    # 1e-3.
    "resnext": partial(ResNet, Bottleneck, [1, 2, 1, 1], groups=4, width_per_group=16),
    "vgg": torchvision.models.vgg11_bn,
}


@pytest.mark.parametrize("name", MODELS)
def test_random_weights(name):
    torch.manual_seed(0)
    module = with_statistics(MODELS[name](num_classes=5), 64)
    canonizer = VGGCanonizer() if "vgg" in name else ResNetCanonizer()
    assert_same_maps(module, copy.deepcopy(module), torch.randn(3, 64, 64), 2, canonizer)


def test_a_pretrained_timm_resnet_on_a_real_photo(real_data, pretrained):
    ours, theirs = pretrained("resnet34.tv_in1k"), torchvision.models.resnet34().eval()
    theirs.load_state_dict(ours.state_dict())
    seen = Preprocessing(fit="squash")
    photo = min((real_data / "birds" / "images" / "048.European_Goldfinch").iterdir())
    assert_same_maps(
        ours, theirs, torch.tensor(seen.normalise(seen.render(load_photo(photo)))), 11, ResNetCanonizer()
    )
