import json
import subprocess
import sys

import numpy as np
import pytest

from fieldmarks import demo as demo_files
from fieldmarks.cli import main
from support.small import FIRST, NAMES, SECOND


@pytest.fixture
def study(photos, tmp_path):
    (names := tmp_path / "names.txt").write_text("\n".join(NAMES))
    return ["--model", "demo", "--weights", demo_files.WEIGHTS, "--images", photos, "--class-names", names]


@pytest.fixture
def run(capsys):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        data = json.loads(capsys.readouterr().out)
        assert main(list(map(str, arguments))) == 0 and capsys.readouterr().out.strip()
        return data

    return run


def test_discover_writes_the_documented_files(run, study, tmp_path):
    printed = run(
        "discover",
        *study,
        "--class",
        FIRST.lower(),
        "--limit",
        6,
        "--neurons",
        20,
        "--fit",
        "crop",
        "--out",
        tmp_path / "out",
    )
    maps, written = (
        np.load(tmp_path / "out" / "maps.npy"),
        json.loads((tmp_path / "out" / "concepts.json").read_text()),
    )
    assert (
        maps.shape == (6, 10, 128, 128)
        and maps.dtype == np.uint8
        and set(maps.max((2, 3)).ravel()) <= {0, 255}
    )
    assert written == printed and written["format"] == 1 and len(written["images"]) == 6
    image = written["images"][0]
    assert image["view"] == pytest.approx([16, 16, 240, 240], abs=1) and sum(
        part["share"] for part in image["components"]
    ) == pytest.approx(1)
    assert {part["concept"] for one in written["images"] for part in one["components"]} <= {
        None,
        *range(len(written["concepts"])),
    }


def test_all_classes_get_a_safe_folder_each_and_a_broken_one_stops_no_other(study, photos, tmp_path, capsys):
    (photos / SECOND).rename(photos / "a:b")
    (photos / "Broken").mkdir()
    (photos / "Broken" / "1.jpg").write_bytes(b"")
    assert (
        main(
            list(
                map(
                    str,
                    [
                        "discover",
                        *study,
                        "--all",
                        "--limit",
                        2,
                        "--neurons",
                        8,
                        "--recipe",
                        "paper",
                        "--out",
                        tmp_path / "out",
                    ],
                )
            )
        )
        == 1
    )
    assert sorted(path.parent.name[:4] for path in (tmp_path / "out").glob("*/concepts.json")) == [
        "Blue",
        "a_b-",
    ]
    assert "No photo of Broken" in capsys.readouterr().err


def test_the_other_commands(run, demo, tmp_path):
    dunlet, source = ["--demo", "--class", "Speckled Dunlet", "--limit", 30], demo.study.record.annotations
    assert run("check", "--demo")["verdict"] == "ok"
    assert run("annotations", source)["features"]["blue throat"]["images"] == 80
    scores = run("score", *dunlet, "--annotations", source, "--csv", tmp_path / "scores.csv")
    assert (
        scores["matrix"]["suggested_names"][0] == "watermark"
        and "watermark" in (tmp_path / "scores.csv").read_text()
    )
    bases = run("basis", "--demo", "--limit", 30, "--epochs", 1, "--out", tmp_path / "basis.safetensors")[
        "scores"
    ]
    assert list(bases) == ["natural", "uibe", "uibe+ccl"] and all(
        {"s1", "s2", "s3"} <= set(one) for one in bases.values()
    )
    assert list(run("basis", "--demo", "--load", tmp_path / "basis.safetensors")["scores"]) == ["uibe+ccl"]
    run("report", *dunlet, "--out", tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size > 1e5


def test_export_import_and_cache(run, study, tmp_path):
    run("export", *study, "--out", tmp_path / "study.fieldmarks")
    assert run("import", tmp_path / "study.fieldmarks")["study"]
    assert run("cache")["bytes"] > 0 == run("cache", "--clear")["bytes"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--class", "Bluebib Pipkn"], "Did you mean Bluebib Pipkin"),
        (["--class", FIRST, "--target", "99"], "outputs 0 to 5"),
        (["--class", FIRST, "--limit", "0"], "at least 1"),
        (["--class", FIRST, "--eps", "nan"], "above 0"),
        (["--class", FIRST, "--images", "nowhere"], "nothing at"),
        (["--class", FIRST, "--weights", "nothing.pt"], "no checkpoint"),
        (["--class", FIRST, "--model", "missing_module:make"], "missing_module"),
        (["--class", FIRST, "--device", "quantum"], "quantum"),
        (["--class", FIRST, "--demo"], "doesn't go with it"),
    ],
)
def test_a_mistake_is_named(study, arguments, cause, capsys):
    assert main(["discover", *map(str, study), *arguments, "--json"]) == 1
    printed = capsys.readouterr()
    assert cause in printed.err and not printed.out


def test_listening_beyond_loopback_needs_an_access_setting():
    result = subprocess.run(
        [sys.executable, "-m", "fieldmarks", "--host", "0.0.0.0"], capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 1 and "FIELDMARKS_PASSWORD" in result.stderr
