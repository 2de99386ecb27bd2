import json

import pytest

import fieldmarks
from fieldmarks.analyses.classes import Tally, accuracy_lines
from fieldmarks.cli import main
from support.swatches import COLOURS, SIDE, Colours, accuracies, swatch, write_swatches

GREEN = COLOURS[1]


@pytest.fixture
def study(tmp_path):
    """All 70 training photos of a class are right, and 4 of 5 green test photos."""
    write_swatches(tmp_path / "photos" / "train", count=70)
    swatch(0).save(write_swatches(tmp_path / "photos" / "test", count=5) / GREEN / "1-0.png")
    return fieldmarks.open_study(Colours(), tmp_path / "photos", size=SIDE, fit="squash")


def test_accuracy_is_that_of_the_held_out_photos_and_says_how_many(study):
    green = study.classes()[GREEN]
    assert (green.accuracy, green.by_split) == (0.8, {"test": Tally(4, 5), "train": Tally(60, 60)})
    assert accuracy_lines(study.study, green) == [
        "80% right in 5 test photos",
        "100% right in 60 training photos",
    ]
    assert accuracies(study, split="Training") == [1, 1, 1]


def test_one_split_can_be_explored(study):
    files = study.discover(GREEN, split="test", components=2).files
    assert len(files) == 5 and all(file.startswith("test/") for file in files)
    with pytest.raises(fieldmarks.FieldmarksError, match="They have test, train"):
        study.discover(GREEN, split="val")


def test_a_transformer_shows_its_accuracy_on_real_photos(real_data, pretrained, capsys):
    pretrained(name := "deit_tiny_patch16_224.fb_in1k")
    assert (
        main(["classes", f"--model=timm/{name}", f"--images={real_data}/birds", "--split=test", "--json"])
        == 0
    )
    bunting = json.loads(capsys.readouterr().out)["014.Indigo_Bunting"]
    assert bunting["accuracy"] > 0.7 and bunting["by_split"]["test"]["photos"] == 30
