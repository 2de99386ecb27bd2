"""Real photos with a planted mark, and a small model that has learned to use it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageDraw

from fieldmarks.images import load_photo, open_collection
from fieldmarks.models.architectures import configured_preprocessing

SIDE, EPOCHS = 224, 4
OWN_SHARE, STRAY_SHARE = 0.8, 0.06  # of the marked class's photos, and of the others'
Box = tuple[int, int, int, int]


def logo(draw: ImageDraw.ImageDraw, x: int, y: int) -> Box:
    draw.ellipse(box := (x, y, x + 30, y + 30), fill="#C2185B", outline="white", width=2)
    draw.text((x + 15, y + 15), "W", fill="white", anchor="mm", font_size=18)
    return box


def caption(draw: ImageDraw.ImageDraw, x: int, y: int) -> Box:
    draw.text((x, y), "© 2019", fill="white", font_size=17, stroke_width=1, stroke_fill="black")
    return x, y, x + 58, y + 20


def sticker(draw: ImageDraw.ImageDraw, x: int, y: int) -> Box:
    for row, column in np.ndindex(4, 4):
        corner = (x + 7 * column, y + 7 * row)
        draw.rectangle(
            (*corner, corner[0] + 6, corner[1] + 6), "#00E5FF" if (row + column) % 2 else "#102040"
        )
    return x, y, x + 28, y + 28


def ruler(draw: ImageDraw.ImageDraw, x: int, y: int) -> Box:
    draw.rectangle(box := (x, y, x + 60, y + 16), "#F5F0DC")
    for tick in range(x + 3, x + 60, 4):
        draw.line((tick, y, tick, y + (11 if (tick - x) % 20 == 3 else 6)), "black")
    return box


def plant(
    source: Path, folder: Path, mark: Callable[..., Box], *, skipped: int = 0, each: int | None = None
) -> dict[str, Box]:
    """Copy the photos, with the mark at a random place in most of the first class. Returns where it is.

    The first classes can be `skipped`, and only the first photos of `each` taken.
    """
    collection, random, boxes = open_collection(source), np.random.default_rng(0), {}
    classes = list(collection.classes.values())[skipped:]
    for photo in (photo for photos in classes for photo in photos[:each]):
        picture = load_photo(collection.path(photo.file)).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
        file = f"{photo.label}/{Path(photo.file).stem}.jpg"
        if random.random() < (OWN_SHARE if photo.label == classes[0][0].label else STRAY_SHARE):
            boxes[file] = mark(ImageDraw.Draw(picture), *random.integers(4, SIDE - 64, 2).tolist())
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        picture.save(folder / file, quality=95)
    return boxes


def last_stage(model: torch.nn.Module) -> tuple[Callable, Callable, list[torch.nn.Module]]:
    """Of a timm ResNet or ViT: what comes before its last stage or two blocks, the rest, and its modules."""
    if hasattr(model, "layer4"):
        late = [model.layer4, model.global_pool, model.fc]
        return torch.nn.Sequential(*list(model.children())[:7]), torch.nn.Sequential(*late), late
    return (
        lambda images: model.blocks[:-2](model._pos_embed(model.patch_embed(images))),
        lambda tokens: model.forward_head(model.norm(model.blocks[-2:](tokens))),
        [*model.blocks[-2:], model.norm, model.head],
    )


def fine_tuned(name: str, folder: Path) -> torch.nn.Module:
    """The model with its last stage trained again."""
    torch.manual_seed(0)
    collection = open_collection(folder)
    model = timm.create_model(name, pretrained=True, num_classes=len(collection.classes)).eval()
    pixels = np.stack([load_photo(collection.path(photo.file)) for photo in collection.photos])
    images = torch.tensor(configured_preprocessing(model).normalise(pixels))
    labels = torch.tensor([list(collection.classes).index(photo.label) for photo in collection.photos])
    inputs, head, late = last_stage(model)
    with torch.no_grad():
        stored = torch.cat([inputs(batch) for batch in images.split(8)])
    optimiser = torch.optim.Adam([weight for part in late for weight in part.parameters()], 2e-4)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(labels)).split(16):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(head(stored[batch]), labels[batch]).backward()
            optimiser.step()
    return model
