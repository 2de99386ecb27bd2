"""300 maps against zennit-crp, and their factorisation against scikit-learn."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
import torchvision
from crp.attribution import CondAttribution
from sklearn.decomposition import NMF
from zennit.composites import EpsilonPlusFlat
from zennit.torchvision import ResNetCanonizer

from fieldmarks.concepts.components import scale_maps
from fieldmarks.concepts.nmf import factorise
from fieldmarks.devices import exact_arithmetic
from fieldmarks.images import Preprocessing, load_photo
from fieldmarks.relevance.capture import prepare
from fieldmarks.relevance.explanation import RULES, Explanation
from fieldmarks.relevance.network import Neuron
from fieldmarks.relevance.reference import ZennitExplanation
from measuring import table, timed

MAPS = 300
CASES = [
    ("resnet34", 224),
    ("resnet18", 224),
    ("resnet50", 224),
    ("vgg16", 224),
    ("resnet34", 448),
    ("efficientnet_b0", 224),
]


def torchvision_model(name: str, *, pretrained: bool) -> torch.nn.Module:
    """zennit-crp knows only torchvision's ResNets, so timm's weights go into that class."""
    if name == "efficientnet_b0":
        return timm.create_model(f"{name}.ra_in1k", pretrained=pretrained).eval()
    module = torchvision.models.get_model(name).eval()
    if pretrained:
        weights = timm.create_model(f"{name}.tv_in1k", pretrained=True).state_dict().values()
        module.load_state_dict(
            {
                key: new.view_as(old)
                for (key, old), new in zip(module.state_dict().items(), weights, strict=True)
            }
        )
    return module


class Race:
    """One model, a few photos, and their 300 most relevant neurons."""

    def __init__(self, name: str, size: int, photos: list[Path], device: str, *, pretrained: bool) -> None:
        seen = Preprocessing(size=size, fit="squash")
        self.name, self.module = name, torchvision_model(name, pretrained=pretrained).to(device)
        self.images = [
            torch.tensor(seen.normalise(seen.render(load_photo(photo))), device=device) for photo in photos
        ]
        self.network = prepare(self.module, self.images[0].shape)
        self.target = int(self.network(torch.stack(self.images)).sum(0).argmax())
        relevance = sum(self._explained(image).neuron_relevance() for image in self.images)
        self.neurons = [self.network.neurons[number] for number in relevance.topk(MAPS).indices.tolist()]

    def _explained(self, image: torch.Tensor) -> Explanation:
        return Explanation(self.network, image, self.target, RULES["epsilon-plus-flat"])

    def ours(self, image: torch.Tensor) -> torch.Tensor:
        return self._explained(image).maps(self.neurons).cpu()

    @exact_arithmetic()
    def theirs(self, neurons: list[Neuron], batch: int) -> torch.Tensor:
        image = self.images[0]
        if self.name == "efficientnet_b0":  # it needs our prepared graph, which has its own batch size
            return (
                ZennitExplanation(self.network, image, self.target, "epsilon-plus-flat")
                .coarse_maps(neurons)
                .cpu()
            )
        attribution, composite = CondAttribution(self.module), EpsilonPlusFlat(canonizers=[ResNetCanonizer()])
        by_layer, maps = defaultdict(list), {}
        for neuron in neurons:
            by_layer[neuron[0]].append(neuron)
        for layer, own in by_layer.items():
            conditions = [{layer: [channel], "y": [self.target]} for _, channel in own]
            batches = attribution.generate(
                image[None].clone().requires_grad_(), conditions, composite, batch_size=batch, verbose=False
            )
            maps.update(zip(own, torch.cat([result.heatmap.clone() for result in batches]), strict=True))
        return torch.stack([maps[neuron] for neuron in neurons]).cpu()

    def peer(self, *, whole: bool, batches: tuple[int, ...]) -> tuple[float, int, list[Neuron], torch.Tensor]:
        """Seconds for 300 maps at the best batch size, that size, and the neurons and maps that were timed.

        Unless `whole`, it is scaled from full batches of the busiest layer, which favours zennit-crp.
        """
        layers = [layer for layer, _ in self.neurons]
        sample = [neuron for neuron in self.neurons if neuron[0] == max(layers, key=layers.count)][
            : 2 * max(batches)
        ]
        self.theirs(sample[:1], 1)
        trials = {batch: timed(partial(self.theirs, sample, batch)) for batch in batches}
        best = min(trials, key=lambda batch: trials[batch][0])
        if whole:
            seconds, maps = timed(partial(self.theirs, self.neurons, best))
            return seconds, best, self.neurons, maps
        return trials[best][0] * MAPS / len(sample), best, sample, trials[best][1]


def run(
    photos: list[Path], *, device: str = "cpu", cases: list[tuple[str, int]] = CASES, pretrained: bool = True
) -> float:
    """Returns the seconds that zennit-crp and scikit-learn take for one photo with the first model."""
    first: list = []

    def rows() -> Iterator[list[object]]:
        for name, size in cases:
            race = Race(name, size, photos, device, pretrained=pretrained)
            race.ours(race.images[-1])  # compiles, or warms the GPU
            times, maps = zip(*(timed(partial(race.ours, image)) for image in race.images), strict=True)
            batches = (8, 16, 32, 64) if device != "cpu" else (1, 2, 4, 8) if not first else (1, 2, 4)
            seconds, batch, neurons, expected = race.peer(whole=not first or device != "cpu", batches=batches)
            found = maps[0][[race.neurons.index(neuron) for neuron in neurons]]
            errors = (
                (found - expected).flatten(1).norm(dim=1) / expected.flatten(1).norm(dim=1)
            ).nan_to_num()
            first.extend([] if first else [seconds, maps])
            peer = (
                f"{seconds:.1f} s (batch "
                f"{batch}{'' if len(neurons) == MAPS else f', scaled from {len(neurons)} maps'})"
            )
            yield [
                f"{name}, {size} px",
                f"{np.mean(times):.2f} s",
                peer,
                f"{seconds / np.mean(times):.0f}×",
                f"{errors.median():.0e} / {errors.max():.0e}",
            ]

    table(["300 maps", "Fieldmarks", "zennit-crp", "Ratio", "Error: median / worst"], rows())
    return first[0] + _factorisation(first[1], device)


def _factorisation(photos_maps: list[torch.Tensor], device: str) -> float:
    ours, theirs, errors = [], [], []
    for maps in photos_maps:
        scaled = scale_maps(maps, "min-max")
        seconds, (weights, parts) = timed(
            lambda scaled=scaled: [part.cpu() for part in factorise(scaled.to(device), 10)]
        )
        with warnings.catch_warnings(action="ignore"):
            peer_seconds, peer = timed(partial(NMF(10, random_state=0).fit, scaled.flatten(1).numpy()))
        ours.append(seconds)
        theirs.append(peer_seconds)
        errors.append(
            float((scaled.flatten(1) - weights @ parts.flatten(1)).norm()) / peer.reconstruction_err_
        )
    row = [
        "10 components",
        f"{np.mean(ours):.2f} s",
        f"{np.mean(theirs):.1f} s",
        f"{sum(theirs) / sum(ours):.0f}×",
        f"{max(errors):.3f}",
    ]
    table(["NMF", "Fieldmarks", "scikit-learn", "Ratio", "Worst error, as a share of theirs"], [row])
    return float(np.mean(theirs))
