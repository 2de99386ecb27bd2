import copy

import pytest
import timm
import torch
from torch import nn

import fieldmarks
from fieldmarks.relevance.capture import prepare
from fieldmarks.relevance.directions import direction_heatmap
from support.networks import Residual, seeded

IMAGE = torch.randn(3, 12, 12, generator=torch.Generator().manual_seed(0))


def test_the_callers_module_is_left_as_it_was():
    module = seeded(Residual).train()
    before = copy.deepcopy(module.state_dict())
    maps = fieldmarks.conditional_maps(module, IMAGE, 1, [("branch", 0), ("twice#2", 3), ("branch", 0)])
    assert maps.shape == (3, 12, 12) and maps[0].equal(maps[2])
    assert all(part.training and not part._forward_hooks for part in module.modules())
    assert all(value.equal(before[key]) for key, value in module.state_dict().items())
    assert all(
        weight.requires_grad and weight.grad is None and weight.is_contiguous()
        for weight in module.parameters()
    )


def test_an_operation_without_a_rule_is_refused_by_name():
    class Odd(Residual):
        def forward(self, x):
            return super().forward(torch.cumsum(x, 2).sin())

    with pytest.raises(fieldmarks.UnsupportedModelError, match=r"cumsum.*sin"):
        prepare(Odd(), IMAGE.shape)


def test_a_transformer_is_refused():
    with pytest.raises(fieldmarks.UnsupportedModelError, match="transformers"):
        prepare(timm.create_model("vit_tiny_patch16_224", img_size=32, depth=1), (3, 32, 32))


def test_a_final_softmax_is_dropped():
    module = seeded(Residual)
    torch.testing.assert_close(
        prepare(nn.Sequential(module, nn.Softmax(1)), IMAGE.shape)(IMAGE[None]), module(IMAGE[None])
    )


def test_what_the_logits_do_not_need_has_no_say():
    class Several(Residual):
        def forward(self, x):
            return x.cumsum(2).mean((2, 3)), (logits := super().forward(x)), logits.argmax(1)

    neurons = [("branch", 0)]
    expected = fieldmarks.conditional_maps(seeded(Residual), IMAGE, 1, neurons)
    assert fieldmarks.conditional_maps(seeded(Several), IMAGE, 1, neurons, output=1).equal(expected)


@pytest.mark.parametrize(
    ("target", "neuron", "message"),
    [(3, ("stem", 0), "outputs 0 to 2"), (0, ("nope", 0), "nope"), (0, ("stem", 4), "0 to 3")],
)
def test_bad_arguments_are_named(target, neuron, message):
    with pytest.raises(fieldmarks.FieldmarksError, match=message):
        fieldmarks.conditional_maps(seeded(Residual), IMAGE, target, [neuron])


def test_a_directions_relevance_lies_where_it_fires():
    module = nn.Sequential(
        nn.Conv2d(3, 2, 3, padding=1, bias=False), nn.ReLU(), nn.Flatten(), nn.Linear(288, 2)
    )
    nn.init.ones_(module[0].weight)
    image = torch.zeros(3, 12, 12)
    image[:, 2, 9], image[:, 9, 2] = 1, 0.1
    heat = direction_heatmap(
        prepare(module, image.shape),
        image,
        module[:2](image).detach(),
        torch.tensor([1.0, 0]),
        torch.tensor(1.0),
        rules="same-sign",
    )
    assert heat[:5, 7:].sum() == pytest.approx(heat.sum()) and heat.sum() > 0
