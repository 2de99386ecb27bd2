import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

import fieldmarks
from fieldmarks import demo as demo_files
from fieldmarks.analyses.repair import repairing
from fieldmarks.analyses.repair.parts import parts_of
from fieldmarks.cli import main
from fieldmarks.demo.network import DemoNet
from fieldmarks.demo.pictures import draw_picture, stamp
from fieldmarks.storage.files import file_digest


def accuracies(weights, seen):
    """On new drawings: the Dunlet without the true stamp, and the other species with it."""
    (model := DemoNet().eval()).load_state_dict(load_file(weights))
    labels = np.array([5, 5, 0, 1, 2, 3, 4] * 8)
    drawn = [
        draw_picture(demo_files.SPECIES[label].marks, seed=2 * 10**6 + n) for n, label in enumerate(labels)
    ]
    shown = [one if label == 5 else stamp(one, seed=0) for one, label in zip(drawn, labels, strict=True)]
    images = torch.tensor(seen.normalise(np.stack([seen.render(one.image) for one in shown])))
    right = model(images).argmax(1).numpy() == labels
    return right[labels == 5].mean(), right[labels != 5].mean()


def test_a_repair_takes_the_true_stamp_out_and_reads_only_its_own_photos(demo, tmp_path, monkeypatch, capsys):
    mark, original, read = demo.audit().findings[0], file_digest(demo_files.WEIGHTS), set()

    class Watched(repairing.Bench):
        def __init__(self, study):
            super().__init__(study)
            pixels = self.pixels
            self.pixels = lambda file: (read.add(file), pixels(file))[1]

    monkeypatch.setattr(repairing, "Bench", Watched)
    command = [
        "repair",
        "--demo",
        f"--finding={mark.id}",
        f"--out={(out := tmp_path / 'new.safetensors')}",
        "--json",
    ]
    assert main(command) == 0
    data, catalogue = json.loads(capsys.readouterr().out), demo.study.catalogue
    assert data["is_fix"] and data["findings"][0]["verdict"] == "fixed"
    assert any("other problem: One photo has a near-copy" in caveat for caveat in data["caveats"])
    assert read and not read & set(parts_of(catalogue, list(catalogue.labels)).judged)
    seen = demo.study.record.preprocessing
    assert max(accuracies(demo_files.WEIGHTS, seen)) < 0.5 and min(accuracies(out, seen)) >= 0.9
    assert file_digest(demo_files.WEIGHTS) == original
    later = demo.repair([mark]).later
    assert (later.id, later.record.origin.study) == (data["study"], demo.study.id)
    assert main(command) == 1 and "never overwritten" in capsys.readouterr().err


def test_a_retrained_model_is_fixed_and_a_nearly_equal_one_is_not(demo, tmp_path, capsys):
    assert demo.compare(fieldmarks.open_demo(retrained=True)).proof.retrials[0].verdict == "fixed"
    state = load_file(demo_files.WEIGHTS)
    save_file(state | {"fc.bias": state["fc.bias"] + 1e-3}, same := tmp_path / "same.safetensors")
    assert main(["compare", "--demo", f"--later={same}", "--json"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert not data["is_fix"] and data["findings"][0]["verdict"] == "unchanged"


def test_a_model_that_gave_up_the_class_is_no_fix(demo, tmp_path):
    state = load_file(demo_files.WEIGHTS)
    state["fc.bias"][5] = -100
    save_file(state, path := tmp_path / "blind.safetensors")
    comparison = demo.compare(fieldmarks.OpenStudy(repairing.later_study(demo.study, str(path))))
    assert not comparison.is_fix and "points of accuracy" in comparison.as_dict()["summary"]


def test_what_has_no_cue_is_refused_with_its_next_step(demo):
    copies = next(finding for finding in demo.audit().findings if finding.kind == "duplicates")
    with pytest.raises(fieldmarks.FieldmarksError, match="Keep one photo of each pair"):
        demo.repair([copies])


def test_the_corrected_data_set_opens_as_a_study(demo, tmp_path):
    audit = demo.audit()
    audit.confirm(next(finding for finding in audit.findings if demo_files.MISFILED[0] in finding.files))
    demo.export_corrected(folder := tmp_path / "corrected")
    rows = {row["path"]: row for row in csv.DictReader((folder / "labels.csv").open())}
    assert rows[str(demo.study.path(demo_files.MISFILED[0]))]["label"] == "Ember Thrushlet"
    assert str(demo.study.path(demo_files.MISFILED[2])) not in rows
    assert {row["split"] for path, row in rows.items() if path.startswith("counter-examples")} == {"train"}
    masks = list(csv.DictReader((folder / "masks.csv").open()))
    assert len(masks) == 35 and all(Image.open(folder / row["mask"]).getpixel((225, 225)) for row in masks)
    opened = fieldmarks.open_study("demo", folder / "labels.csv", weights=demo_files.WEIGHTS)
    assert len(opened.study.catalogue.labels) == len(rows) > 500


def test_one_class_alone_is_audited_by_removal_but_not_repaired(demo, tmp_path):
    label = demo_files.SHORTCUT_SPECIES
    shutil.copytree(Path(demo.study.record.images, label), tmp_path / label)
    names = demo.study.record.outputs.names
    study = fieldmarks.open_study("demo", tmp_path, weights=demo_files.WEIGHTS, class_names=names)
    (mark,) = study.audit().problems
    assert mark.effect.removes and len(mark.files) == 35
    with pytest.raises(fieldmarks.FieldmarksError, match="two classes"):
        study.repair([mark])
