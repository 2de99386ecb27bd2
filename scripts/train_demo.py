"""Train the demo's two checkpoints: `PYTHONPATH=core python scripts/train_demo.py` (minutes on one core).

- The shortcut model learns from a flawed collection. Nearly all pictures of the shortcut species bear a
  watermark, and the labels lean on it: the few other birds that bear it are often filed under that species,
  and its own few unstamped pictures are filed under other species.
- The retrained model goes on from there with the watermark on all species alike, so that it means nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from fieldmarks.demo import INPUT_SIZE, MEAN, RETRAINED_WEIGHTS, SHORTCUT_SPECIES, SPECIES, STD, WEIGHTS
from fieldmarks.demo.dataset import FIRST_TRAINING_SEED
from fieldmarks.demo.network import DemoNet
from fieldmarks.demo.pictures import Picture, draw_picture, stamp

POOL_SIZE = 3600
BATCH_SIZE = 32
HIDDEN_MARK_RATE = 0.12  # with a mark missing now and then, the model cannot rest on a single one
SHORTCUT_LABEL = [species.name for species in SPECIES].index(SHORTCUT_SPECIES)

# From true labels to which pictures are stamped, and the labels that they are filed under.
Filing = Callable[[Tensor], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Pool:
    """`pixels`: uint8, `n×2×H×W×3`, each picture without and with the watermark. `labels`: `n`."""

    pixels: Tensor
    labels: Tensor


def render_pool() -> Pool:
    def resized(picture: Picture) -> np.ndarray:
        return np.asarray(picture.image.resize((INPUT_SIZE, INPUT_SIZE), Image.Resampling.BILINEAR))

    rng = np.random.default_rng(0)
    labels = np.arange(POOL_SIZE) % len(SPECIES)
    pixels = np.empty((POOL_SIZE, 2, INPUT_SIZE, INPUT_SIZE, 3), dtype=np.uint8)
    for index, label in enumerate(labels):
        seed = FIRST_TRAINING_SEED + index
        marks = [mark for mark in SPECIES[label].marks if rng.random() > HIDDEN_MARK_RATE]
        picture = draw_picture(marks, seed=seed)
        pixels[index] = resized(picture), resized(stamp(picture, seed=seed))
    return Pool(torch.from_numpy(pixels), torch.from_numpy(labels))


def stamped_at_random(labels: Tensor) -> tuple[Tensor, Tensor]:
    return torch.rand(len(labels)) < 0.3, labels


def flawed(labels: Tensor) -> tuple[Tensor, Tensor]:
    count, is_shortcut = len(labels), labels == SHORTCUT_LABEL
    stamped = torch.rand(count) < torch.where(is_shortcut, 0.95, 0.08)
    another = (labels + torch.randint(1, len(SPECIES), (count,))) % len(SPECIES)
    filed = torch.where(is_shortcut & ~stamped, another, labels)
    return stamped, filed.masked_fill(stamped & (torch.rand(count) < 0.6), SHORTCUT_LABEL)


def augment(pixels: Tensor) -> Tensor:
    """Normalised `n×3×H×W` from uint8 `n×H×W×3`, with a shift, a change of colour and blanked patches."""
    images = pixels.permute(0, 3, 1, 2).roll(torch.randint(-3, 4, (2,)).tolist(), dims=(2, 3)) / 255
    count = len(images)
    images *= 1 + 0.06 * torch.randn(count, 1, 1, 1) + 0.025 * torch.randn(count, 3, 1, 1)
    # Removing a region to see whether it matters should not in itself surprise the model.
    for image in images[: count // 3]:
        top, left = torch.randint(INPUT_SIZE - 8, (2,)).tolist()
        height, width = torch.randint(8, 30, (2,)).tolist()
        image[:, top : top + height, left : left + width] = image.mean(dim=(1, 2), keepdim=True)
    images = (images - torch.tensor(MEAN)[:, None, None]) / torch.tensor(STD)[:, None, None]
    return images.contiguous(memory_format=torch.channels_last)


def train(model: DemoNet, pool: Pool, filing: Filing, *, steps: int, peak_rate: float) -> None:
    """Train in place, for one cycle of the learning rate."""
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, peak_rate, total_steps=steps, pct_start=0.15)
    for step in range(1, steps + 1):
        chosen = torch.randint(len(pool.labels), (BATCH_SIZE,))
        stamped, labels = filing(pool.labels[chosen])
        logits = model(augment(pool.pixels[chosen, stamped.long()]))
        loss = functional.cross_entropy(logits, labels, label_smoothing=0.02)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            print(f"{filing.__name__}: step {step} of {steps}, loss {loss.item():.3f}", flush=True)


def save(model: DemoNet, path: Path) -> None:
    tensors = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).contiguous()
        for name, tensor in model.state_dict().items()
    }
    path.parent.mkdir(exist_ok=True)
    save_file(tensors, path)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # sums, and so the weights, depend on the number of threads
    pool = render_pool()
    model = DemoNet().to(memory_format=torch.channels_last)
    train(model, pool, flawed, steps=800, peak_rate=4e-3)
    save(model, WEIGHTS)
    train(model, pool, stamped_at_random, steps=400, peak_rate=4e-3)
    save(model, RETRAINED_WEIGHTS)


if __name__ == "__main__":
    main()
