import json

import pytest

import fieldmarks
from fieldmarks.analyses.words.names import _covering
from fieldmarks.cli import main
from fieldmarks.models.helpers import ENCODER
from support.small import FIRST, QUICK


def test_without_the_encoder_all_else_works_and_the_cause_is_named(
    small, photos, tmp_path, monkeypatch, capsys
):
    study = ["--model=demo", f"--weights={fieldmarks.demo.WEIGHTS}", f"--images={photos}"]
    assert main(["discover", *study, f"--class={FIRST}", "--neurons=24", "--suggest-names", "--json"]) == 0
    printed = capsys.readouterr()
    assert "switched off" in printed.err and json.loads(printed.out)["concepts"][0]["suggestions"] == []
    found = small.discover(FIRST, **QUICK)
    for source, cause in ((tmp_path, "holds no image-text encoder"), (tmp_path / "gone", "can't be fetched")):
        monkeypatch.setenv(ENCODER.variable, str(source))
        with pytest.raises(fieldmarks.NoHelperError, match=cause):
            found.suggest_names()


def test_a_few_photos_cover_every_concept():
    common, rare = [f"{n}" for n in range(30)], ["27", "28", "29"]
    chosen = _covering([common, common[::2], rare])
    assert len(chosen) == 8 and set(rare) <= set(chosen)
    assert _covering([]) == [] and _covering([["a"]]) == ["a"]


def test_a_real_birds_concepts_in_words(real_data, pretrained, encoder, tmp_path, monkeypatch):
    study = fieldmarks.open_study(
        pretrained("deit_tiny_patch16_224.fb_in1k"),
        real_data / "birds",
        annotations=real_data / "birds",
        fit="squash",
    )
    found = study.discover("American Goldfinch", target=11, limit=30)
    beak = next(n for n in range(len(found.concepts)) if found.matrix().suggested_name(n) == "beak")
    assert found.suggest_names()[beak].name == "beak"
    assert beak in [hit.concept for hit in study.search("Bill") if hit.is_clear] and not study.search("ruler")
    marks = found.expect("orange beak, blue wing")
    assert beak in marks.used["orange beak"] and marks.unused == ["blue wing"] and beak not in marks.instead
    found.note(beak, name="<my name>")
    described = found.as_dict()["concepts"][beak]
    assert (described["name"], described["suggestions"][0]) == ("<my name>", "beak")
    study.export(path := tmp_path / "study.fieldmarks")
    monkeypatch.setenv(ENCODER.variable, "off")
    imported = fieldmarks.import_study(path)
    again = imported.discover("American Goldfinch", target=11, limit=30)
    assert again.as_dict() == found.as_dict() and again.expect("orange beak, blue wing") == marks
    assert [hit.concept for hit in imported.search("my name")] == [beak]
