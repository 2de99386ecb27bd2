import csv
import io
import json
import re
import shlex
import shutil
import zipfile

import numpy as np
import pytest

import fieldmarks
from fieldmarks import BasisSettings, FieldmarksError
from fieldmarks.analyses.photos import picture
from fieldmarks.cli import main
from fieldmarks.demo import SHORTCUT_SPECIES
from fieldmarks.reports.html import reproducing_command
from fieldmarks.tables import write_csv
from fieldmarks.tasks.store import Store
from support.small import FIRST, NAMES, QUICK


def test_the_report_is_self_contained_and_keeps_names_as_text(demo, tmp_path):
    found = demo.discover(SHORTCUT_SPECIES, limit=30)
    found.note(0, name="<script>", verdict="spurious", text='"><img src=x onerror=alert(1)>')
    found.note(1, name="=1+1")
    found.report(path := tmp_path / "report.html")
    page = path.read_text()
    assert "&lt;script&gt;" in page and "=1+1" in page and "<script" not in page and "<img src=x" not in page
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)', page))
    assert all(
        part in page
        for part in ("was marked as spurious", "watermark", "passed their tests", "fieldmarks report --demo")
    )
    assert path.stat().st_size < 10e6
    assert (
        next(csv.DictReader(io.StringIO(write_csv(found.affected(1)).lstrip("\ufeff"))))["concept"] == "'=1+1"
    )


def test_the_reports_command_reproduces_it(photos, tmp_path, monkeypatch, capsys):
    (tmp_path / "own_net.py").write_text("from fieldmarks.demo.network import DemoNet\n")
    monkeypatch.chdir(tmp_path)
    options = {
        "weights": fieldmarks.demo.WEIGHTS,
        "size": 96,
        "class_names": NAMES,
        "mean": (0.65, 0.67, 0.6),
        "std": (0.2, 0.2, 0.2),
    }
    study = fieldmarks.open_study("own_net:DemoNet", photos, **options)
    found = study.discover(FIRST, target=0, limit=6, eps=0.6, **QUICK)
    found.note(found.concepts[0], name="throat", verdict="valid")
    _, _, *arguments, _, _ = shlex.split(reproducing_command(study.study, found.result))
    assert main(["discover", *arguments, "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads(json.dumps(found.as_dict()))


def test_an_export_opens_without_the_model_the_photos_or_the_store(small, photos, tmp_path, monkeypatch):
    found = small.discover(FIRST, **QUICK)
    found.note(0, name="throat")
    evidence, expected, pixels = found.shortcuts(), found.as_dict(), found.components(found.files[0])
    usage = small.learn_bases(settings=BasisSettings(max_epochs=1)).detectors()
    small.export(path := tmp_path / "study.fieldmarks")
    shutil.rmtree(photos)
    for name in ("HOME", "CACHE"):
        monkeypatch.setenv(f"FIELDMARKS_{name}", str(tmp_path / "elsewhere" / name))
    imported = fieldmarks.import_study(path)
    Store().free()
    again = imported.discover(FIRST, **QUICK)
    assert again.as_dict() == expected and np.array_equal(again.components(found.files[0]), pixels)
    assert (
        again.shortcuts()[0].removal == evidence[0].removal and picture(imported.study, found.files[0]).size
    )
    assert imported.learn_bases(settings=BasisSettings(max_epochs=1)).detectors().explained == usage.explained
    assert imported.discover(FIRST, eps=0.2, **QUICK).files == found.files
    with pytest.raises(FieldmarksError, match="without its model"):
        imported.discover(FIRST, limit=3)


def test_an_import_names_no_code_and_writes_only_its_own_folder(small, tmp_path, own_folders):
    small.export(path := tmp_path / "study.fieldmarks")
    with (
        zipfile.ZipFile(path) as source,
        zipfile.ZipFile(changed := tmp_path / "changed.fieldmarks", "w") as target,
    ):
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'"exported"', b'"os:getcwd"'))
        target.writestr("../../outside.txt", "x")
    assert fieldmarks.import_study(changed).study.is_exported and not list(own_folders.rglob("outside.txt"))
    path.write_bytes(b"no zip")
    with pytest.raises(FieldmarksError, match="not an exported study"):
        fieldmarks.import_study(path)


def test_a_report_opens_with_the_users_verdict_and_clears_nothing(small, tmp_path):
    def opening():
        found.report(path := tmp_path / "report.html")
        return path.read_text().partition("</h1>")[2].partition("<h2>")[0]

    found = small.discover(FIRST, **QUICK)
    assert not any(evidence.flagged for evidence in found.shortcuts())
    assert "cannot clear the model" in opening() and "No concept" not in opening()
    found.note(1, name="stamp", verdict="spurious")
    assert opening().index("<b>stamp</b> was marked as spurious") < opening().index("cannot clear the model")
    found = small.discover(FIRST, eps=0.001, **QUICK)
    assert "<b>stamp</b> was marked as spurious, under other settings" in opening()
