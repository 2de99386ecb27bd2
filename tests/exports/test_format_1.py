"""What the first release stored opens whole. `released/write.py` made the files, and noted their answers."""

import argparse
import json
import os
import shutil
import time
import zipfile
from dataclasses import asdict
from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import load_file

import fieldmarks
from fieldmarks import demo
from fieldmarks.analyses.features import masks
from fieldmarks.analyses.photos import picture
from fieldmarks.demo.network import DemoNet
from fieldmarks.storage.files import file_digest
from fieldmarks.study.outlines import saved_outlines
from fieldmarks.study.study import Study
from fieldmarks.tasks.session import Session
from support.small import FIRST, NAMES, QUICK, SECOND, exact_maps, open_small

BRIEF = fieldmarks.BasisSettings(max_epochs=1)


@pytest.fixture
def released(tmp_path, monkeypatch) -> Path:
    """The folder as it was, with its files' times, and with its records naming the place where it is now."""
    with zipfile.ZipFile(Path(__file__).with_name("released") / "format-1.zip") as archive:
        for member in archive.infolist():
            path = Path(archive.extract(member, tmp_path))
            if path.suffix == ".json":
                path.write_bytes(path.read_bytes().replace(archive.comment, bytes(tmp_path)))
    for path in sorted(tmp_path.rglob("*"), key=lambda path: "bases" in path.parts):
        os.utime(path, (time.time(),) * 2)
    for record in tmp_path.glob("home/studies/*/study.json"):
        if (content := json.loads(record.read_text()))["content"]["model"]["weights"]:
            content["content"]["model"]["weights"] = str(demo.WEIGHTS)
            record.write_text(json.dumps(content))
    monkeypatch.setenv("FIELDMARKS_HOME", str(tmp_path / "home"))
    return tmp_path


@pytest.fixture
def answers(released):
    return json.loads((released / "answers.json").read_text())


@pytest.mark.parametrize("by_id", [False, True])
def test_the_same_checkpoint_and_photos_find_their_study(released, answers, by_id):
    id = answers["ids"][0]
    study = fieldmarks.OpenStudy(Study.load(id, Session())) if by_id else open_small(released / "photos")
    found = study.discover(FIRST, **QUICK)
    note = found.notes().by_concept[0]
    assert (study.study.id, note.name, note.verdict, note.text) == (
        id,
        "throat",
        "valid",
        "Seen in every photo.",
    )
    assert len(saved_outlines(study.study)) == 12 and found.score().iou.mean == pytest.approx(
        answers["score"]["mean"], abs=0.01
    )
    for bases in (study.learn_bases(settings=BRIEF), study.import_basis(released / "basis.safetensors")):
        assert bases.names() == {answers["detector"]: "blue patch"}
        assert bases.detectors().explained == pytest.approx(answers["explained"], abs=0.01)


def test_the_same_module_in_memory_finds_its_notes(released, answers):
    def opened(weights):
        (module := DemoNet()).load_state_dict(load_file(weights))
        seen = {"size": demo.INPUT_SIZE, "fit": "squash", "mean": demo.MEAN, "std": demo.STD}
        return fieldmarks.open_study(module, released / "photos", class_names=NAMES, **seen)

    assert opened(demo.RETRAINED_WEIGHTS).study.id not in answers["ids"]
    for _ in range(2):
        assert opened(demo.WEIGHTS).discover(FIRST, **QUICK).notes().by_concept[0].name == "from a notebook"


def test_a_checkpoint_that_was_misread_keeps_its_study_and_is_put_right(released, answers):
    state, record = (
        timm.create_model("tf_efficientnet_b0", num_classes=6).state_dict(),
        next(released.glob(f"home/studies/{answers['ids'][0]}/study.json")),
    )
    torch.save(
        {"state_dict": state, "args": argparse.Namespace(model="tf_efficientnet_b0")},
        path := released / "a.pt",
    )
    content = json.loads(record.read_text())
    content["content"]["model"] |= {
        "architecture": "timm/efficientnet_b0",
        "weights_digest": file_digest(path),
    }
    content["content"]["preprocessing"] = {"size": 64, "crop_fraction": 0.875, "interpolation": "bicubic"}
    record.write_text(json.dumps(content))
    study = fieldmarks.open_study(None, released / "photos", weights=path, class_names=NAMES, size=64).study
    assert (study.id, study.record.model.architecture) == (answers["ids"][0], "timm/tf_efficientnet_b0")


@pytest.mark.parametrize("sent_on", [False, True])
def test_an_export_shows_all_its_results(released, answers, sent_on):
    shutil.rmtree(released / "photos")
    study = fieldmarks.import_study(released / "sent.fieldmarks")
    if sent_on:
        study.export(released / "again.fieldmarks")
        study = fieldmarks.import_study(released / "again.fieldmarks")
    first, second = (study.discover(label, **QUICK) for label in (FIRST, SECOND))
    bases, detector = study.learn_bases(settings=BRIEF), answers["detector"]
    described = first.as_dict()
    for concept in described["concepts"]:  # fields that came later
        assert (concept.pop("suggestions"), concept.pop("suggested_name")) == ([], None)
    found = {
        "accuracy": {label: summary.accuracy for label, summary in study.classes().items()},
        "verdict": study.check().verdict,
        "concepts": {key: described[key] for key in answers["concepts"]},
        "components": int(first.components(first.files[0]).sum()),
        "removal": first.removal(0).sentence,
        "contrast": [(entry.side, entry.concept) for entry in first.contrast(second).concepts],
        "score": asdict(first.score().iou),
        "methods": {name: method.score.iou.mean for name, method in first.compare_methods().items()},
        "sweep": first.sweep()["components"][3].iou.mean,
        "detector": bases.explain(first.files, FIRST)[0][0],
        "explained": bases.detectors().explained,
        "effect": bases.effect(detector).up,
        "match": bases.match(first)[0],
        "s2": bases.labelling().scores["uibe+ccl"].s2,
    }
    assert json.loads(json.dumps(found)) == {name: answers[name] for name in found}
    file = first.files[0]
    assert picture(study.study, file).size == (448, 448) and bases.names() == {detector: "blue patch"}
    assert masks(study.study, study.study.record.annotations, file).unpacked()["middle"].shape == (128, 128)
    assert len(exact_maps(study.study, first.result.run, file).neurons) == QUICK["neurons"]
