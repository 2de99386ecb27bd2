"""A result is of the model, the photos and the annotations as they are now."""

import json
import shutil
import sys
import threading

import pytest
import torch
from PIL import Image

import fieldmarks
from fieldmarks.study.model import code_has_changed
from fieldmarks.study.study import Study
from fieldmarks.tasks.session import Session
from support.swatches import COLOURS, SIDE, Colours, accuracies, swatch

SEEN = {"size": SIDE, "fit": "squash"}
RED, GREEN, BLUE = COLOURS
BRIEF = fieldmarks.BasisSettings(max_epochs=1)


@pytest.fixture
def study(swatches):
    return fieldmarks.open_study(Colours(), swatches, **SEEN)


def test_a_module_that_is_trained_further_leaves_its_study_as_it_was(swatches):
    module = Colours().train()
    module.lock = threading.Lock()
    study = fieldmarks.open_study(module, swatches, **SEEN)
    assert module.training and all(weight.requires_grad for weight in module.parameters())
    module.load_state_dict(Colours((1, 2, 0)).state_dict())
    assert accuracies(study) == [1, 1, 1]
    assert accuracies(fieldmarks.open_study(module, swatches, **SEEN)) == [0, 0, 0]


def test_a_module_that_reads_something_outside_itself_is_caught(swatches):
    class Wrapper(torch.nn.Module):
        def forward(self, images):
            return inner(images)

    inner = Colours()
    study = fieldmarks.open_study(Wrapper(), swatches, **SEEN)
    inner.load_state_dict(Colours((1, 2, 0)).state_dict())
    with pytest.raises(fieldmarks.FieldmarksError, match="no longer computes"):
        study.classes()


@pytest.mark.parametrize("edited", ["own_model.py", "own_order.py", "order.json"])
def test_a_factory_runs_as_its_files_are_now(edited, swatches, tmp_path, monkeypatch):
    files = {
        "own_model.py": "import json, own_order\nfrom support.swatches import Colours\n"
        "def build():\n    with open('order.json') as file:\n"
        "        shift = json.load(file) + own_order.SHIFT + 0\n"
        "    return Colours([(n + shift) % 3 for n in range(3)])\n",
        "own_order.py": "SHIFT = 0",
        "order.json": "0",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for name in ("own_model", "own_order"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    study = fieldmarks.open_study("own_model:build", swatches, **SEEN)
    assert accuracies(study) == [1, 1, 1]
    (tmp_path / edited).write_text(files[edited].replace("0", "1"))
    assert code_has_changed(Study.load(study.study.id, Session(computes=False)))
    assert (
        accuracies(study)
        == accuracies(fieldmarks.open_study("own_model:build", swatches, **SEEN))
        == [0, 0, 0]
    )


def test_edited_and_added_photos_and_classes(study, swatches):
    found = study.discover(GREEN, components=3)
    assert accuracies(study) == [1, 1, 1]
    swatch(0).save(swatches / GREEN / "1-0.png")
    swatch(2).save(swatches / BLUE / "new.png")
    shutil.copytree(swatches / RED, swatches / "4 scarlet")
    summaries = study.classes()
    assert summaries[GREEN].misclassified == [f"{GREEN}/1-0.png"] and len(summaries[BLUE].predictions) == 7
    assert study.labels == [*COLOURS, "4 scarlet"]
    with pytest.raises(fieldmarks.FieldmarksError, match="have changed"):
        found.shortcuts()
    again = fieldmarks.open_study(Colours(), swatches, **SEEN)
    assert again.study.record.outputs.names == COLOURS


def test_an_edited_table(study, swatches):
    (table := swatches / "labels.csv").write_text(f"{RED}/0-0.png,{RED}\n{GREEN}/1-0.png,{GREEN}")
    study = fieldmarks.open_study(Colours(), table, class_names=COLOURS, **SEEN)
    assert accuracies(study) == [1, 1]
    table.write_text(f"{RED}/0-0.png,{GREEN}\n{GREEN}/1-0.png,{RED}")
    assert accuracies(study) == [0, 0]


def test_the_evidence_follows_the_other_classes(study, swatches):
    def sighted():
        return {label: len(one.files) for label, one in found.shortcuts()[0].elsewhere.items()}

    found = study.discover(GREEN, components=1)
    assert sighted() == {RED: 0, BLUE: 0}
    swatch(1).save(swatches / RED / "0-0.png")
    assert sighted() == {RED: 1, BLUE: 0}
    shutil.copytree(swatches / GREEN, swatches / "4 lime")
    assert sighted() == {RED: 1, BLUE: 0, "4 lime": 6}


def test_scores_and_bases_follow_the_annotations_and_the_photos(study, swatches, tmp_path):
    def annotate(name):
        files = [f"{GREEN}/1-{n}.png" for n in range(6)]
        images = [{"id": n, "file_name": file, "width": SIDE, "height": SIDE} for n, file in enumerate(files)]
        square = [[3, 6, 15, 6, 15, 22, 3, 22]]
        marks = [{"id": n, "image_id": n, "category_id": 1, "segmentation": square} for n in range(6)]
        path.write_text(
            json.dumps({"images": images, "annotations": marks, "categories": [{"id": 1, "name": name}]})
        )

    path = tmp_path / "marks.json"
    annotate("patch")
    study.annotate(path)
    found, bases = study.discover(GREEN, components=3), study.learn_bases(settings=BRIEF)
    assert list(found.score().features) == bases.labelling().features == ["patch"]
    annotate("block")
    assert list(found.score().features) == bases.labelling().features == ["block"]
    before = study.learn_bases(settings=BRIEF).bases.id
    assert study.learn_bases(settings=BRIEF).bases.id == before
    swatch(2).save(swatches / RED / "0-0.png")
    assert study.learn_bases(settings=BRIEF).bases.id != before


@pytest.mark.parametrize(
    "count",
    [
        lambda study: len(study.classes()[GREEN].predictions),
        lambda study: len(study.discover(GREEN, components=3).files),
        lambda study: study.discover(RED, components=1).shortcuts()[0].elsewhere[GREEN].looked_at,
        lambda study: sum(GREEN in file for file in study.learn_bases(settings=BRIEF).detectors().files),
    ],
)
def test_a_read_error_lasts_only_as_long_as_its_cause(count, study, swatches, monkeypatch):
    original, reopened = Image.open, fieldmarks.open_study(Colours(), swatches, **SEEN)

    def failing(path, *arguments, **options):
        if str(path).endswith("1-2.png"):
            raise OSError(5, "Input/output error")
        return original(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Image, "open", failing)
        assert count(study) == 5
        study.study.session.computes = False
        assert count(study) == 5  # and it isn't computed again meanwhile
    assert count(reopened) == 6
