"""zennit-crp on our prepared graph: the check on the fast engine, and the engine for its other rule sets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from crp.attribution import CondAttribution
from torch import Tensor
from zennit import rules as zennit_rules
from zennit.composites import LayerMapComposite
from zennit.core import BasicHook, Hook, stabilize
from zennit.layer import Sum

from fieldmarks.batches import batch_size
from fieldmarks.devices import exact_arithmetic
from fieldmarks.relevance import layers
from fieldmarks.relevance.network import Network, Neuron

BATCH = 8


class ZennitExplanation:
    """Does the job of `Explanation`, under any of the rule sets."""

    def __init__(self, network: Network, image: Tensor, target: int, rules: str) -> None:
        self.network, self.image, self.target = network, image, target
        stand_ins = {layers.Add: _StackedSum, layers.Gate: _SignalOnlyGate}
        nodes = [
            replace(node, layer=stand_ins.get(type(node.layer), lambda n=node: n.layer)())
            for node in network.nodes
        ]
        self._attribution = CondAttribution(Network(nodes))
        self._composite = _composite(network, rules, bound=max(3.0, float(image.abs().max())))

    @property
    def footprints(self) -> tuple[Tensor, Tensor]:
        height, width = self.image.shape[1:]
        return torch.eye(height).to(self.image), torch.eye(width).to(self.image)

    @torch.enable_grad()
    @exact_arithmetic()
    def heatmap(self) -> Tensor:
        return self._attribution(self._input(), [{"y": [self.target]}], self._composite).heatmap[0]

    @torch.enable_grad()
    @exact_arithmetic()
    def neuron_relevance(self) -> Tensor:
        names = [f"layers.{number}" for number in self.network.convolutions.values()]
        result = self._attribution(self._input(), [{"y": [self.target]}], self._composite, record_layer=names)
        return torch.cat([result.relevances[name][0].sum((1, 2)) for name in names])

    @torch.enable_grad()
    @exact_arithmetic()
    def coarse_maps(self, neurons: Sequence[Neuron]) -> Tensor:
        """Signed `[neurons, height, width]` maps; here they are at full size already."""
        by_layer = defaultdict(list)
        for position, neuron in enumerate(neurons):
            by_layer[f"layers.{self.network.locate(neuron)}"].append(position)
        maps = self.image.new_zeros(len(neurons), *self.image.shape[1:])
        size = batch_size(BATCH, self.image.shape)
        for name, positions in by_layer.items():
            conditions = [{name: [neurons[position][1]], "y": [self.target]} for position in positions]
            batches = self._attribution.generate(
                self._input(), conditions, self._composite, batch_size=size, verbose=False
            )
            maps[positions] = torch.cat([batch.heatmap.clone() for batch in batches])
        return maps

    def _input(self) -> Tensor:
        return self.image[None].clone().requires_grad_()


class _StackedSum(layers.Layer):
    """zennit's rules hook a module with one input."""

    def __init__(self) -> None:
        super().__init__()
        self.sum = Sum()

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        return self.sum(torch.stack([left, right], -1))


class _SignalOnlyGate(layers.Layer):
    def forward(self, signal: Tensor, gate: Tensor) -> Tensor:
        return (signal * gate).detach() + (signal - signal.detach())


class _Pass(zennit_rules.Pass):
    """A norm's backward step has further outputs, which zennit's own rule would hand on too."""

    def backward(self, module: Any, grad_input: Any, grad_output: Any) -> Any:
        return grad_output[:1]


class _SameSignConvolution(Hook):
    """The default rule as its definition reads, which shares no code with the engine's."""

    def forward(self, module: Any, input: Any, *rest: Any) -> None:
        self.stored_tensors["input"] = input[0].detach()

    @torch.enable_grad()
    def backward(self, module: Any, grad_input: Any, grad_output: Any) -> Any:
        x, weight, bias = self.stored_tensors["input"].requires_grad_(), module.weight, module.bias

        def contributions(sign: int) -> Tensor:
            of_positive = F.conv2d(x.relu(), (sign * weight).relu(), (sign * bias).relu(), *module.geometry)
            return of_positive + F.conv2d((-x).relu(), (-sign * weight).relu(), None, *module.geometry)

        positive, negative = contributions(1), contributions(-1)
        relevance = _shared(grad_output[0], torch.where(positive >= negative, positive, negative), x)
        if weight.shape[2:] == (1, 1) and (stride := max(module.geometry[0])) > 1:
            ramp = stride - torch.arange(1 - stride, stride).abs().to(x)
            tent = torch.outer(ramp, ramp).expand(x.shape[1], 1, -1, -1)
            relevance = _shared(relevance, F.conv2d(x.abs(), tent, padding=stride - 1, groups=x.shape[1]), x)
        return tuple(relevance if one is not None and one.shape == x.shape else None for one in grad_input)


def _shared(relevance: Tensor, totals: Tensor, x: Tensor) -> Tensor:
    """Each total's relevance, divided among the inputs in proportion to their part in it."""
    return x.detach() * torch.autograd.grad(totals, x, relevance / stabilize(totals.detach()))[0]


def _composite(network: Network, rules: str, *, bound: float) -> Any:
    first, rest = {
        "epsilon-plus-flat": (zennit_rules.Flat(), zennit_rules.ZPlus()),
        "same-sign": (zennit_rules.Flat(), _SameSignConvolution()),
        "alpha-beta": (zennit_rules.Flat(), zennit_rules.AlphaBeta(alpha=2, beta=1)),
        "gamma": (zennit_rules.ZBox(-bound, bound), zennit_rules.Gamma(0.25)),
    }[rules]
    # Terms that nearly cancel would blow up the signed relevance of gamma and alpha-beta.
    same_sign_sums = rules != "epsilon-plus-flat" or network.has_unfolded_norms
    return LayerMapComposite(
        [
            (layers.FirstConv, first),
            (layers.Conv, rest),
            (layers.Dense, zennit_rules.Epsilon()),
            ((layers.Activation, layers.Affine, layers.Standardise), _Pass()),
            ((Sum, layers.Average), _same_sign_norm() if same_sign_sums else zennit_rules.Norm()),
        ]
    )


def _same_sign_norm() -> Any:
    def to_winning_side(relevance: Tensor, sides: list[Tensor]) -> list[Tensor]:
        positive = sides[0] + sides[1] >= 0
        return [
            relevance * wins / stabilize(side)
            for side, wins in zip(sides, (positive, ~positive), strict=True)
        ]

    return BasicHook(
        input_modifiers=[lambda x: x.clamp(min=0), lambda x: x.clamp(max=0)],
        param_modifiers=[None, None],
        gradient_mapper=to_winning_side,
        param_keys=[],
    )
