import copy

import numpy as np
import pytest
import torch

from fieldmarks.concepts.grids import EDGE_CELLS, EDGE_CONTRAST, EDGE_REACH, EDGE_SIDE, along_edges
from fieldmarks.concepts.one_pass import neuron_activations, one_pass
from fieldmarks.concepts.shaping import looks, shaped_components
from fieldmarks.models.classifier import Classifier
from support.architectures import KINDS, Cbam, Plain, built, timm_vit

IMAGES = torch.randn(4, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def passed(module, images=IMAGES, multi_label=False):
    return one_pass(
        Classifier(copy.deepcopy(module), (3, 32, 32)), images, torch.tensor(1), multi_label=multi_label
    )


@pytest.mark.parametrize("kind", [Plain, Cbam])
def test_a_cnns_pass_is_what_hooks_and_autograd_give(kind):
    module, outputs = built(kind), []
    found = passed(module)
    for layer in module.trunk[1::2]:
        layer.register_forward_hook(lambda _, __, output: outputs.append(output))
    logits = module(IMAGES)
    gradients = torch.autograd.grad((logits[:, 1] - logits.mean(1)).sum(), outputs)
    for ours, theirs in ((found.activations, outputs), (found.gradients, gradients)):
        enlarged = [torch.nn.functional.interpolate(layer, 16, mode="bilinear") for layer in theirs]
        torch.testing.assert_close(ours, torch.cat(enlarged, 1))


def test_a_transformers_gradient_is_that_of_a_block_with_its_routing_frozen():
    module = built(timm_vit)
    found, hidden = passed(module, multi_label=True), []

    def norm(layer, x):
        centred = x - x.mean(-1, keepdim=True)
        return centred / (x.var(-1, False, True) + layer.eps).sqrt().detach() * layer.weight + layer.bias

    x = module._pos_embed(module.patch_embed(IMAGES))
    for block in module.blocks:
        q, k, v = block.attn.qkv(norm(block.norm1, x)).unflatten(2, (3, 2, 12)).permute(2, 0, 3, 1, 4)
        x = x + block.attn.proj(((q @ k.mT / 12**0.5).softmax(3).detach() @ v).transpose(1, 2).flatten(2))
        inner = block.mlp.fc1(norm(block.norm2, x))
        hidden.append(inner * torch.special.ndtr(inner).detach())
        x = x + block.mlp.fc2(hidden[-1])
    logits = module.head(norm(module.norm, x)[:, 0])
    expected = torch.cat(torch.autograd.grad(logits[:, 1].sum(), hidden), 2)[:, 1:].mT.unflatten(2, (8, 8))
    torch.testing.assert_close(found.logits, module(IMAGES))
    torch.testing.assert_close(found.gradients, expected)
    assert expected.any()


@pytest.mark.parametrize("kind", KINDS)
def test_an_images_maps_are_the_same_alone_and_in_a_batch(kind):
    together, alone = passed(built(kind)), passed(built(kind), IMAGES[2:3])
    channels = together.relevance()[2].argsort(descending=True)[:10]
    maps = together.maps(channels)[2]
    assert maps.any() and (maps - alone.maps(channels)[0]).norm() < 0.02 * maps.norm()
    forward_only = neuron_activations(Classifier(built(kind), (3, 32, 32)), IMAGES)
    assert (forward_only - together.activations).norm() < 1e-3 * forward_only.norm()


def test_regions_follow_edges_as_a_plain_bilateral_filter_does():
    random, side = np.random.default_rng(0), EDGE_SIDE // 2
    pixels = random.integers(90, 160, (EDGE_SIDE, EDGE_SIDE, 3), dtype=np.uint8)
    region = random.random((side, side), dtype=np.float32)
    found = along_edges(torch.tensor(region)[None, None], torch.tensor(pixels)[None])[0, 0]
    colours = pixels.reshape(side, 2, side, 2, 3).mean((1, 3)) / 255
    for y, x in random.integers(2 * EDGE_CELLS, EDGE_SIDE - 2 * EDGE_CELLS, (20, 2)):
        rows, columns = np.ix_(*(range(at // 2 - EDGE_CELLS, at // 2 + EDGE_CELLS + 1) for at in (y, x)))
        apart = ((rows + 0.25 - y / 2) ** 2 + (columns + 0.25 - x / 2) ** 2) / side**2
        contrast = ((colours[rows, columns] - pixels[y, x] / 255) ** 2).sum(2)
        weights = np.exp(-apart / (2 * EDGE_REACH**2) - contrast / (2 * EDGE_CONTRAST**2))
        assert found[y, x] == pytest.approx(np.average(region[rows, columns], weights=weights), abs=1e-4)


def test_a_faint_wide_haze_ranks_below_a_small_strong_part():
    spot = torch.zeros(14, 14)
    spot[2:5, 2:5] = 1
    maps = torch.stack([spot, 0.1 * (1 - spot)])[None]
    assert maps[0, 1].sum() > 2 * maps[0, 0].sum()
    patches, pixels = maps.sign(), torch.zeros(1, 56, 56, 3, dtype=torch.uint8)
    found = shaped_components(maps, maps, patches, looks(maps, patches), pixels)
    assert found.pixels[0, 0, 14, 14] > 200 and found.pixels[0, 0, 45, 45] < 50
