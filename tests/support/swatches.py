"""Photos of one coloured patch, and a model that tells their colours apart without training."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

COLOURS = ["1 red", "2 green", "3 blue"]
SIDE = 32


def swatch(*channels: int, seed: int = 0) -> Image.Image:
    """With a patch for each channel, side by side on grey noise."""
    pixels = np.random.default_rng(seed).integers(70, 100, (SIDE, SIDE, 3), np.uint8)
    for place, channel in enumerate(channels):
        pixels[4 + seed % 8 : 20 + seed % 8, 3 + 14 * place : 15 + 14 * place, channel] = 255
    return Image.fromarray(pixels)


def write_swatches(folder: Path, count: int = 6) -> Path:
    for channel, name in enumerate(COLOURS):
        (folder / name).mkdir(parents=True)
        for seed in range(count):
            swatch(channel, seed=seed).save(folder / name / f"{channel}-{seed}.png")
    return folder


class Colours(nn.Module):
    """Output `order[k]` is above 0 where colour k is there, and below it elsewhere."""

    def __init__(self, order=(0, 1, 2)):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(3, 3, 2, 2), nn.ReLU(), nn.Conv2d(3, 3, 2, 2, bias=False), nn.ReLU()
        )
        self.head = nn.Linear(3, len(order))
        for convolution in self.body[::2]:
            convolution.weight.data = torch.eye(3)[:, :, None, None].repeat(1, 1, 2, 2) / 4
        self.body[0].bias.data.fill_(-0.5)
        self.head.weight.data = 30 * torch.eye(3)[list(order)]
        self.head.bias.data.fill_(-4)

    def embed(self, images):
        return self.body(images).mean((2, 3))

    def forward(self, images):
        return self.head(self.embed(images))


def accuracies(study, **options) -> list[float]:
    return [summary.accuracy for summary in study.classes(**options).values()]
