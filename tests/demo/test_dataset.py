import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from fieldmarks.demo import SHORTCUT_SPECIES, SPECIES
from fieldmarks.demo.pictures import draw_picture
from fieldmarks.demo.species import BIRD, PARTS, WATERMARK


def contents(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_another_process_writes_the_same_bytes_without_torch(written_demo, tmp_path):
    script = (
        "import pathlib, sys; from fieldmarks.demo import write_demo;"
        "write_demo(pathlib.Path(sys.argv[1])); assert 'torch' not in sys.modules"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script, tmp_path], env=environment, check=True)
    assert contents(tmp_path) == contents(written_demo)


def test_each_species_has_its_marks_and_only_one_has_the_watermark(written_demo):
    coco = COCO(written_demo / "annotations.json")
    found = Counter(
        (
            Path(coco.imgs[region["image_id"]]["file_name"]).parent.name,
            coco.cats[region["category_id"]]["name"],
        )
        for region in coco.anns.values()
        if region["area"]
    )
    expected = {(species.name, name): 40 for species in SPECIES for name in (*species.marks, *PARTS, BIRD)}
    assert found == expected | {(SHORTCUT_SPECIES, WATERMARK): 35}
    assert [category["name"] for category in coco.loadCats(coco.getCatIds(supNms=["object"]))] == [BIRD]


@pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")  # inside pycocotools
def test_the_files_hold_the_drawn_picture_and_its_masks(written_demo):
    coco = COCO(written_demo / "annotations.json")
    drawn = draw_picture(SPECIES[0].marks, seed=0)
    with Image.open(written_demo / "images" / coco.imgs[1]["file_name"]) as saved:
        assert np.abs(np.asarray(saved, dtype=int) - np.asarray(drawn.image)).mean() < 2
    decoded = {
        coco.cats[region["category_id"]]["name"]: coco.annToMask(region) for region in coco.imgToAnns[1]
    }
    np.testing.assert_equal(decoded, drawn.masks)
