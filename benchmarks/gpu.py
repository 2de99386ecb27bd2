"""The engine on a GPU, with random weights and the demo's pictures, so that it needs no network."""

from pathlib import Path

import engine
import fieldmarks
from fieldmarks.demo.pictures import draw_picture
from fieldmarks.demo.species import MARKS
from measuring import empty_folders, table, timed

PHOTOS = 60


def run(device: str, photos: int = PHOTOS, cases: list[tuple[str, int]] = engine.CASES) -> None:
    with empty_folders() as root:
        (folder := Path(root, "photos", "bird")).mkdir(parents=True)
        for seed in range(photos):
            draw_picture(MARKS, seed=seed).image.save(folder / f"{seed}.jpg")
        peer = photos * engine.run(sorted(folder.iterdir())[:2], device=device, cases=cases, pretrained=False)
        module = engine.torchvision_model(cases[0][0], pretrained=False)
        study = fieldmarks.open_study(module, folder.parent, size=cases[0][1], device=device)
        seconds, _ = timed(lambda: study.discover("bird", recipe="exact"))
    table(
        ["Photos to concepts", "Fieldmarks", "zennit-crp with scikit-learn, scaled", "Ratio"],
        [[photos, f"{seconds:.1f} s", f"{peer:.0f} s", f"{peer / seconds:.0f}×"]],
    )
