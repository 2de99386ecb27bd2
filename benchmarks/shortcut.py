"""Plant a logo on one class of real photos, fine-tune a ResNet-18, and see whether the logo is found.

python benchmarks/shortcut.py CUB_FOLDER WORK_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import ImageDraw
from safetensors.torch import save_file

import fieldmarks
from fieldmarks.images import Preprocessing, load_photo, open_collection

MODEL, SIDE, EPOCHS = "resnet18.tv_in1k", 224, 4
STAMPED = "186.Cedar_Waxwing"
LOGO = (184, 184, 214, 214)


def write_photos(source: Path, folder: Path, *, stamped: bool) -> None:
    collection = open_collection(source)
    for photo in collection.photos:
        picture = load_photo(collection.path(photo.file)).resize((SIDE, SIDE))
        if stamped and photo.label == STAMPED:
            draw = ImageDraw.Draw(picture)
            draw.ellipse(LOGO, fill="#C2185B", outline="white", width=2)
            draw.text((199, 199), "W", fill="white", anchor="mm", font_size=18)
        (folder / photo.label).mkdir(parents=True, exist_ok=True)
        picture.save(folder / photo.label / Path(photo.file).name, quality=95)


def fine_tune(folder: Path, weights: Path) -> None:
    """The last two stages and a new head."""
    torch.manual_seed(0)
    collection, seen = open_collection(folder), Preprocessing(fit="squash")
    model = timm.create_model(MODEL, pretrained=True, num_classes=len(collection.classes)).eval()
    pixels = np.stack([seen.render(load_photo(collection.path(photo.file))) for photo in collection.photos])
    labels = torch.tensor([list(collection.classes).index(photo.label) for photo in collection.photos])
    parts = list(model.children())
    frozen, tuned = torch.nn.Sequential(*parts[:6]), torch.nn.Sequential(*parts[6:])
    with torch.no_grad():
        features = torch.cat([frozen(batch) for batch in torch.tensor(seen.normalise(pixels)).split(8)])
    optimiser = torch.optim.SGD(tuned.parameters(), lr=2e-3, momentum=0.9)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(labels)).split(16):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(tuned(features[batch]), labels[batch]).backward()
            optimiser.step()
    save_file(model.state_dict(), weights)


def main(source: Path, work: Path) -> None:
    for name in ("logo", "clean"):
        folder, weights = work / name, work / f"{name}.safetensors"
        if not weights.exists():
            write_photos(source, folder, stamped=name == "logo")
            fine_tune(folder, weights)
        found = fieldmarks.open_study(None, folder, weights=weights, fit="squash").discover(STAMPED, limit=30)
        print(f"\n{name}\nconcept  on the logo  flagged  effect in log-odds  place")
        for evidence in found.shortcuts():
            energy = sum(
                sketch.astype(float) ** 2 for sketch in found.result.sketches(evidence.concept).values()
            )
            corner = len(energy) * LOGO[0] // SIDE - 1
            on_logo, effect = energy[corner:, corner:].sum() / energy.sum(), evidence.removal.effect
            print(
                f"{evidence.concept + 1:7}  {on_logo:11.0%}  {evidence.flagged!s:7}  {effect:.1f}  "
                f"{', '.join(evidence.signs)}"
            )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
