"""Every rule against a slow float64 version that builds each layer's contributions as a matrix."""

import pytest
import torch
from torch.autograd.functional import jacobian

from fieldmarks.relevance import layers
from fieldmarks.relevance.capture import prepare
from fieldmarks.relevance.explanation import RULES, Explanation
from support.networks import Gated, Normed, Residual, seeded

NETWORKS = (Residual, Gated, Normed)


def stabilised(total):
    return total + torch.where(total < 0, -1e-6, 1e-6)


def shares(layer, inputs, output, rules, same_sign_sums):
    """For each input, `[outputs, inputs]`: the part of each output's relevance that each entry gets."""
    if isinstance(layer, layers.Gate):
        return [torch.eye(output.numel()).double(), torch.zeros(output.numel(), inputs[1].numel()).double()]
    if isinstance(layer, layers.Activation | layers.Affine | layers.Standardise):
        return [torch.eye(output.numel()).double()]
    slopes = [slope.reshape(output.numel(), -1) for slope in jacobian(layer, tuple(inputs), vectorize=True)]
    if not isinstance(layer, layers.Weighted | layers.Add | layers.Average):
        return slopes  # these only move values about
    if isinstance(layer, layers.FirstConv):
        under = (slopes[0] != 0).double()
        return [under / stabilised(under.sum(1, keepdim=True))]
    bias = layer(*map(torch.zeros_like, inputs)).reshape(-1, 1)
    parts = [*(slope * x.flatten() for slope, x in zip(slopes, inputs, strict=True)), bias]
    sign = torch.where(output.reshape(-1, 1) < 0, -1, 1)
    if isinstance(layer, layers.Conv):
        parts = [(part * (sign if rules.same_sign_convolutions else 1)).relu() for part in parts]
    elif same_sign_sums and not isinstance(layer, layers.Dense):
        parts = [(part * sign).relu() for part in parts]
    total = stabilised(sum(part.sum(1, keepdim=True) for part in parts))
    result = [part / total for part in parts[:-1]]
    if (
        rules.spread_strides
        and isinstance(layer, layers.Conv)
        and layer.weight.shape[2] == 1 < layer.geometry[0][0]
    ):
        places = torch.cartesian_prod(*map(torch.arange, inputs[0].shape[1:]))
        apart = (places[:, None] - places).abs()
        near = (
            (apart[..., 0] == 0)
            * (layer.geometry[0][0] - apart[..., 1:]).relu().prod(-1)
            * inputs[0].abs().flatten()
        )
        result = [result[0] @ (near / stabilised(near.sum(1, keepdim=True)))]
    return result


def slow_maps(network, image, target, rules):
    values = network.double().trace(image[None].double())
    same_sign_sums = rules.same_sign_sums or network.has_unfolded_norms
    matrices = {
        number: shares(
            node.layer, [values[source] for source in node.inputs], values[number], rules, same_sign_sums
        )
        for number, node in list(enumerate(network.nodes))[1:]
    }

    def downwards(start, relevance):
        arrived = [torch.zeros(value.numel()).double() for value in values]
        arrived[start] = relevance.flatten()
        for number in range(start, 0, -1):
            for source, matrix in zip(network.nodes[number].inputs, matrices[number], strict=True):
                arrived[source] = arrived[source] + arrived[number] @ matrix
        return [part.view_as(value)[0] for part, value in zip(arrived, values, strict=True)]

    whole = downwards(len(values) - 1, values[-1] * (torch.arange(values[-1].numel()) == target))
    maps = []
    for neuron in network.neurons:
        relevance = whole[number := network.locate(neuron)]
        maps.append(
            downwards(number, relevance * (torch.arange(len(relevance)) == neuron[1])[:, None, None])[0].sum(
                0
            )
        )
    return whole[0].sum(0), torch.stack(maps)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize("seed", range(2))
def test_maps_equal_the_slow_version(kind, rules, seed):
    module = seeded(kind, seed)
    image = torch.randn(3, 12, 12)
    heatmap, expected = slow_maps(prepare(module, image.shape), image, seed, RULES[rules])
    network = prepare(module, image.shape)
    fast = Explanation(network, image, seed, RULES[rules])
    rows, columns = fast.footprints
    assert (fast.heatmap() - heatmap).norm() < 1e-3 * heatmap.norm()
    for packed in (False, True):
        maps = rows @ fast.coarse_maps(network.neurons, packed=packed) @ columns.T
        errors = (maps - expected).flatten(1).norm(dim=1)
        assert (errors <= 1e-3 * expected.flatten(1).norm(dim=1) + 1e-6 * expected.norm()).all()


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("kind", NETWORKS)
def test_each_image_of_a_batch_gets_the_maps_that_it_gets_alone(kind, rules):
    network = prepare(seeded(kind), (3, 12, 12))
    images = torch.randn(3, 3, 12, 12)
    for image, own in zip(images, Explanation(network, images, 0, RULES[rules]).each(), strict=True):
        alone = Explanation(network, image, 0, RULES[rules])
        for result in (Explanation.neuron_relevance, lambda one: one.maps(network.neurons)):
            assert (result(own) - result(alone)).norm() <= 1e-3 * result(alone).norm()


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_these_networks_use_every_rule():
    used = {type(node.layer) for kind in NETWORKS for node in prepare(seeded(kind), (3, 12, 12)).nodes}
    bases = {layers.Weighted, layers.Function, layers.Passing, layers.Probabilities}
    assert (
        used
        == {
            kind
            for kind in vars(layers).values()
            if isinstance(kind, type) and issubclass(kind, layers.Layer)
        }
        - bases
    )
