"""A study that takes a second: the demo's model on a few of its birds."""

from pathlib import Path

import fieldmarks
from fieldmarks import demo
from fieldmarks.analyses.maps import neuron_maps
from fieldmarks.demo.pictures import draw_picture, stamp

FIRST, SECOND = demo.LOOK_ALIKES
NAMES = [species.name for species in demo.SPECIES]
QUICK = {"neurons": 24, "components": 5}
EXACT, ONE_PASS = ({**QUICK, "recipe": name} for name in ("exact", "default"))


def write_small(folder: Path, count: int = 8) -> None:
    for number, species in enumerate(demo.SPECIES):
        if species.name in demo.LOOK_ALIKES:
            (folder / species.name).mkdir(parents=True)
            for seed in range(count):
                draw_picture(species.marks, seed=100 * number + seed).image.save(
                    folder / species.name / f"{seed}.jpg"
                )


def write_stamped(folder: Path, count: int) -> None:
    """Two species with breast spots, of which one has the watermark that the demo's model relies on."""
    for number, species in enumerate((demo.SPECIES[1], demo.SPECIES[5])):
        (folder / species.name).mkdir(parents=True)
        for seed in range(number * count, (number + 1) * count):
            picture = draw_picture(species.marks, seed=seed)
            picture = stamp(picture, seed=seed) if species.name == demo.SHORTCUT_SPECIES else picture
            picture.image.save(folder / species.name / f"{seed}.jpg")


def open_small(photos: Path, **options) -> fieldmarks.OpenStudy:
    return fieldmarks.open_study("demo", photos, **{"weights": demo.WEIGHTS, "class_names": NAMES, **options})


def exact_maps(study, run, file):
    return neuron_maps(study, file, run.selection.target, run.selection.recipe.rules, run.neurons)
