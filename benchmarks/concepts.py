"""60 photos to concepts, as a multiple of a plain batched forward pass, beside ICE and CRAFT.

python benchmarks/concepts.py CUB_FOLDER CLASS

CRAFT is timed if its authors' package is installed: pip install --no-deps Craft-xai
"""

import statistics
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from unittest.mock import MagicMock, patch

import numpy as np
import timm
import torch
from sklearn.decomposition import NMF

import fieldmarks
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import model_pixels
from measuring import empty_folders, table, timed

MODELS = ("resnet34.tv_in1k", "vit_small_patch16_224.augreg_in21k_ft_in1k")
PHOTOS, REPEATS = 60, 3


@torch.no_grad()
def forward(module: torch.nn.Module, images: torch.Tensor, batch: int) -> torch.Tensor:
    return torch.cat([module(part) for part in images.split(batch)])


def ice(classifier, images: torch.Tensor) -> None:
    patches = classifier.activations(images, classifier.middle).relu().movedim(1, -1).flatten(0, 2)
    with warnings.catch_warnings(action="ignore"):
        NMF(10, random_state=0).fit_transform(patches.numpy())


def craft(module, images: torch.Tensor) -> None:
    # Its PyTorch version imports TensorFlow, which only a sampler that isn't used here needs.
    with patch.dict(sys.modules, tensorflow=MagicMock()):
        from craft.craft_torch import Craft

    method = Craft(
        module.forward_features,
        module.forward_head,
        number_of_concepts=10,
        patch_size=64,
        batch_size=8,
        device="cpu",
    )
    with warnings.catch_warnings(action="ignore"):
        method.fit(images)
        method.transform(images)


def rows(images: str, label: str) -> Iterator[list[object]]:
    for name in MODELS:
        module, plain, ours = timm.create_model(name, pretrained=True).eval(), [], []
        for _ in range(REPEATS):
            with empty_folders():
                opened = fieldmarks.open_study(f"timm/{name}", images)
                study = opened.study
                opened.discover(label, limit=1)  # settles the output to explain
                ours.append(timed(partial(opened.discover, label, limit=PHOTOS))[0])
                files = opened.discover(label, limit=PHOTOS).files
                batch = study.model_input(np.stack([model_pixels(study, file) for file in files]))
                classifier = classifier_of(study)
            plain.append(min(timed(partial(forward, module, batch, size))[0] for size in (8, 20)))
        seconds = statistics.median(plain)
        peers = [timed(partial(ice, classifier, batch))[0]]
        if find_spec("craft") and "resnet" in name:
            peers.append(timed(partial(craft, module, batch))[0])
        ratios = [f"{time / seconds:.1f}×" for time in (statistics.median(ours), *peers)]
        yield [
            name,
            f"{seconds:.1f} s",
            f"{statistics.median(ours):.1f} s",
            *ratios,
            *[""] * (3 - len(ratios)),
        ]


if __name__ == "__main__":
    table(["60 photos", "Forward pass", "To concepts", "Ratio", "ICE", "CRAFT"], rows(*sys.argv[1:3]))
