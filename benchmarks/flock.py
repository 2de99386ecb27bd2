"""A data set of any size that needs no network: drawn birds of up to 128 species, and a model of them."""

from itertools import combinations
from pathlib import Path

import numpy as np
import timm
import torch
import torch.nn.functional as F
from joblib import Parallel, delayed
from PIL import Image
from safetensors.torch import save_file

from fieldmarks.demo.pictures import draw_picture, stamp
from fieldmarks.demo.species import BIRD, MARKS
from fieldmarks.images import Preprocessing

STAMPED = "000"
EPOCHS, BATCH = 25, 128
_MARK_SETS = [marks for count in range(len(MARKS) + 1) for marks in combinations(MARKS, count)]


def write_flock(folder: Path, classes: int, photos: int) -> None:
    """Nine in ten photos of the first class have a watermark."""
    Parallel(n_jobs=-1)(delayed(_write_species)(folder, number, photos) for number in range(classes))


def _write_species(folder: Path, number: int, photos: int) -> None:
    (own := folder / f"{number:03}").mkdir(parents=True)
    for seed in range(number * photos, (number + 1) * photos):
        picture = draw_picture(_MARK_SETS[number // 2], seed=seed)
        pixels = np.array((stamp(picture, seed=seed) if own.name == STAMPED and seed % 10 else picture).image)
        if number % 2:  # each set of marks comes in two plumages
            pixels[picture.masks[BIRD]] = np.roll(pixels[picture.masks[BIRD]], 1, 1)
        Image.fromarray(pixels).save(own / f"{seed}.jpg", quality=92)


def train(architecture: str, folder: Path, weights: Path, device: torch.device) -> float:
    """From scratch, on whole photos. Returns its accuracy on them."""
    torch.manual_seed(0)
    files, seen = sorted(folder.glob("*/*.jpg")), Preprocessing(fit="squash")
    views = Parallel(-1, prefer="threads")(delayed(lambda f: seen.render(Image.open(f)))(f) for f in files)
    images = torch.stack([torch.tensor(seen.normalise(view), device=device) for view in views])
    labels = torch.tensor([int(file.parent.name) for file in files], device=device)
    model = timm.create_model(architecture, num_classes=int(labels.max()) + 1, zero_init_last=False)
    model.to(device, memory_format=torch.channels_last)
    optimiser, steps = torch.optim.AdamW(model.parameters(), weight_decay=0.05), -(-len(files) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=EPOCHS * steps)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(files), device=device).split(BATCH):
            moved = images[batch].roll(torch.randint(-16, 17, (2,)).tolist(), (2, 3))
            with torch.autocast(device.type, torch.bfloat16):
                loss = F.cross_entropy(model(moved), labels[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    save_file({name: value.cpu().contiguous() for name, value in model.state_dict().items()}, weights)
    with torch.no_grad():
        found = torch.cat([model.eval()(batch).argmax(1) for batch in images.split(BATCH)])
    return float((found == labels).float().mean())
