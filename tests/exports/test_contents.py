"""An export holds each result that the user has written on, or says that it doesn't."""

import io
import shutil

import pytest

import fieldmarks
from fieldmarks import BasisSettings, demo
from fieldmarks.analyses.audit.review import decide
from fieldmarks.analyses.selection import usual_view
from fieldmarks.exports.archive import export_study, import_study
from fieldmarks.tasks.session import Session
from fieldmarks.tasks.store import Store
from support.small import FIRST, ONE_PASS, SECOND, open_small
from support.swatches import COLOURS, SIDE, Colours


def sent(study) -> tuple[fieldmarks.OpenStudy, list[str]]:
    missing = export_study(study.study, file := io.BytesIO())
    return fieldmarks.OpenStudy(import_study(Session(), file)), missing


def test_named_concepts_and_detectors_are_computed_again(small):
    (found := small.discover(FIRST, limit=6, min_size=3, **ONE_PASS)).note(0, name="throat")
    small.discover(FIRST, recipe="default", components=3)
    (bases := small.learn_bases(settings=(brief := BasisSettings(max_epochs=1)))).name(0, "patch")
    explained = bases.detectors().explained
    Store().free()
    received, missing = sent(small)
    assert missing == [] and usual_view(received.study, FIRST) == (
        found.result.run.selection,
        found.result.grouping,
    )
    assert received.discover(FIRST, limit=6, min_size=3, **ONE_PASS).as_dict() == found.as_dict()
    assert received.learn_bases(settings=brief).detectors().explained == explained


def test_an_audit_with_a_decision_is_computed_again(swatches):
    shutil.copy(next((swatches / COLOURS[0]).iterdir()), swatches / COLOURS[1] / "copy.png")
    study = fieldmarks.open_study(Colours(), swatches, size=SIDE, fit="squash")
    decide(study.study, finding := study.audit().findings[0], "confirmed")
    Store().free()
    assert sent(study)[0].audit().review.confirmed == {finding.id}


def test_what_cannot_be_computed_is_named(photos, tmp_path, caplog):
    study = open_small(photos, weights=(weights := shutil.copy(demo.WEIGHTS, tmp_path / "best.safetensors")))
    study.discover(SECOND, **ONE_PASS).note(0, verdict="valid")
    Store().free()
    weights.unlink()
    _, missing = sent(fieldmarks.OpenStudy(study.study.load(study.study.id, Session())))
    assert missing == ["the classes' accuracy", f"the concepts of {SECOND} that have names or notes"]
    assert missing[1] in caplog.text and "best.safetensors is gone" in caplog.text


def test_a_server_exports_nothing_of_photos_that_it_may_not_read(small, tmp_path, monkeypatch):
    monkeypatch.setenv("FIELDMARKS_SERVING", "1")
    monkeypatch.setenv("FIELDMARKS_FOLDERS", str(tmp_path / "elsewhere"))
    with pytest.raises(fieldmarks.FieldmarksError, match="may not read"):
        sent(fieldmarks.OpenStudy(small.study.load(small.study.id, Session())))
