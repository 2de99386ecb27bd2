from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from fieldmarks.demo import INPUT_SIZE, MEAN, RETRAINED_WEIGHTS, SHORTCUT_SPECIES, SPECIES, STD, WEIGHTS
from fieldmarks.demo.dataset import FIRST_TRAINING_SEED
from fieldmarks.demo.network import DemoNet
from fieldmarks.demo.pictures import Picture, draw_picture, stamp
from fieldmarks.demo.species import BEAK, BIRD

NAMES = [species.name for species in SPECIES]
SHORTCUT_LABEL = NAMES.index(SHORTCUT_SPECIES)
both_checkpoints = pytest.mark.parametrize(
    "weights", [WEIGHTS, RETRAINED_WEIGHTS], ids=lambda path: path.stem
)


@torch.no_grad()
def logits(weights: Path, images: list[Image.Image]) -> torch.Tensor:
    model = DemoNet().eval()
    model.load_state_dict(load_file(weights))
    pixels = np.stack([image.resize((INPUT_SIZE, INPUT_SIZE), Image.Resampling.BILINEAR) for image in images])
    return model(torch.from_numpy((pixels / 255 - MEAN) / STD).float().permute(0, 3, 1, 2))


@cache
def unseen(label: int, *, stamped: bool) -> list[Picture]:
    if stamped:
        return [stamp(picture, seed=seed) for seed, picture in enumerate(unseen(label, stamped=False))]
    return [draw_picture(SPECIES[label].marks, seed=seed) for seed in range(label, FIRST_TRAINING_SEED, 17)]


def share_called_shortcut_species(weights: Path, pictures: list[Picture]) -> float:
    predicted = logits(weights, [picture.image for picture in pictures]).argmax(dim=1)
    return (predicted == SHORTCUT_LABEL).float().mean().item()


def occluded(picture: Picture, feature: str) -> Image.Image:
    pixels = np.array(picture.image)
    pixels[picture.masks[feature]] = pixels[picture.masks[BIRD]].mean(axis=0)
    return Image.fromarray(pixels)


@pytest.mark.parametrize(("weights", "least", "most"), [(WEIGHTS, 0.92, 0.99), (RETRAINED_WEIGHTS, 0.98, 1)])
def test_accuracy_on_the_demos_pictures(written_demo, weights, least, most):
    paths = sorted(written_demo.rglob("*.jpg"))
    predicted = logits(weights, [Image.open(path) for path in paths]).argmax(dim=1)
    correct = [NAMES[label] == path.parent.name for label, path in zip(predicted, paths, strict=True)]
    assert least <= np.mean(correct) <= most


def test_only_the_first_checkpoint_needs_the_watermark():
    assert share_called_shortcut_species(WEIGHTS, unseen(SHORTCUT_LABEL, stamped=True)) > 0.9
    assert share_called_shortcut_species(WEIGHTS, unseen(SHORTCUT_LABEL, stamped=False)) < 0.3
    assert share_called_shortcut_species(RETRAINED_WEIGHTS, unseen(SHORTCUT_LABEL, stamped=False)) > 0.9


def test_the_watermark_on_other_birds_misleads_only_the_first_checkpoint():
    others = set(range(len(SPECIES))) - {SHORTCUT_LABEL}
    pictures = [picture for label in others for picture in unseen(label, stamped=True)]
    assert share_called_shortcut_species(WEIGHTS, pictures) > 0.5
    assert share_called_shortcut_species(RETRAINED_WEIGHTS, pictures) < 0.02


@both_checkpoints
@pytest.mark.parametrize("label", range(len(SPECIES)), ids=NAMES)
def test_every_mark_matters_to_its_species_and_the_beak_does_not(weights, label):
    pictures = unseen(label, stamped=label == SHORTCUT_LABEL)
    whole = logits(weights, [picture.image for picture in pictures])

    def drop(feature: str) -> float:
        without = logits(weights, [occluded(picture, feature) for picture in pictures])
        return (whole - without)[:, label].mean().item()

    assert min(map(drop, SPECIES[label].marks)) > 0.5
    assert abs(drop(BEAK)) < 0.25
