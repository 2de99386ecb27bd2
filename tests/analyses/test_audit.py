"""The demo only shows that the parts fit together. benchmarks/audit.py measures the verdicts."""

import csv
import json
import re
import shutil

from PIL import Image, ImageOps
from pycocotools.coco import COCO

import fieldmarks
from fieldmarks.analyses.audit.bench import Bench
from fieldmarks.analyses.audit.review import decide, review
from fieldmarks.analyses.audit.running import Audit
from fieldmarks.analyses.audit.whole_image import style_findings
from fieldmarks.analyses.selection import last_selection
from fieldmarks.audit.findings import Concerned, Finding
from fieldmarks.cli import main
from fieldmarks.demo import MISFILED, SHORTCUT_SPECIES
from support.small import FIRST, NAMES, QUICK, SECOND, open_small, write_stamped


def true_boxes(demo):
    coco = COCO(demo.study.record.annotations)
    stamps = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(["watermark"])))
    return {coco.imgs[stamp["image_id"]]["file_name"]: stamp["bbox"] for stamp in stamps}


def test_the_demos_flaws_are_found_offline(demo):
    audit = demo.audit()
    mark, copy = audit.problems
    assert (mark.kind, mark.label, set(mark.files)) == ("mark", SHORTCUT_SPECIES, set(true_boxes(demo)))
    assert mark.effect.flips.low > 0.5 > 0.1 > mark.effect.control_flips.high
    assert (copy.kind, set(copy.files)) == ("duplicates", {MISFILED[2], "Hedge Bandit/007.jpg"})
    by_kind = {kind: [one for one in audit.findings if one.kind == kind] for kind in ("labels", "errors")}
    assert {file for finding in by_kind["labels"] for file in finding.files} == set(MISFILED)
    assert not set(by_kind["errors"][0].files) & set(mark.files)
    assert {"labels", "duplicates"} <= {gap.kind for gap in audit.not_tested}


def test_the_class_has_the_same_findings_and_keeps_its_own_settings(demo):
    found = demo.discover(SHORTCUT_SPECIES, limit=30)
    own = [finding.id for finding in demo.audit().findings if SHORTCUT_SPECIES in finding.labels]
    assert [finding.id for finding in found.findings()] == own and found.shortcuts()[0].finding.id == own[0]
    assert last_selection(demo.study, SHORTCUT_SPECIES) == found.result.run.selection
    demo.audit().dismiss(own[0])
    assert not any(evidence.flagged for evidence in found.shortcuts())


def test_the_lists_have_every_photo_with_a_box_on_the_mark(demo, tmp_path):
    audit, boxes = demo.audit(), true_boxes(demo)
    for suffix in ("csv", "json"):
        audit.write_photos(audit.findings[0], tmp_path / f"mark.{suffix}")
    rows, coco = list(csv.DictReader((tmp_path / "mark.csv").open())), COCO(tmp_path / "mark.json")
    assert [row["file"] for row in rows] == [image["file_name"] for image in coco.imgs.values()]
    for row, region in zip(rows, coco.anns.values(), strict=True):
        (x, y, width, height), (left, top, across, down) = region["bbox"], boxes.pop(row["file"])
        assert int(row["x"]) == x < left + across / 2 < x + width and y < top + down / 2 < y + height
        assert width * height < 4 * across * down
    assert not boxes


def test_the_command_keeps_its_contract(demo, tmp_path, capsys):
    assert main(["audit", "--demo", "--json", f"--out={tmp_path / 'audit.html'}"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert {"id", "kind", "level", "class", "text", "files"} <= data["findings"][0].keys() and data[
        "not_tested"
    ]
    page = (tmp_path / "audit.html").read_text()
    assert "2 problems" in page and "cannot clear" in page
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)', page))
    assert main(["audit", "--demo", "--strict"]) == 1
    problems = [f"--dismiss={one['id']}" for one in data["findings"] if one["level"] == "problem"]
    assert main(["audit", "--demo", "--strict", *problems]) == 0
    assert main(["audit", "--demo", "--confirm=mark-000000"]) == 1
    assert "no finding 'mark-000000'" in capsys.readouterr().err


def test_decisions_and_raised_concepts_last_lead_and_travel(demo, tmp_path):
    audit, found = demo.audit(), demo.discover("Bluebib Pipkin", limit=30)
    labels = next(finding for finding in audit.findings if MISFILED[0] in finding.files)
    audit.confirm(labels, spared=[MISFILED[1]])
    throat = next(n for n in range(len(found.concepts)) if found.matrix().suggested_name(n) == "blue throat")
    found.note(throat, name="<throat>", verdict="spurious")
    raised, confirmed, *_ = (again := demo.audit()).findings
    assert (confirmed.id, confirmed.level) == (labels.id, "problem")
    assert again.review.corrections == {MISFILED[0]: "Ember Thrushlet"}
    assert "“<throat>”" in raised.text and raised.effect.shows_dependence
    assert raised.is_complete and sum(file.startswith("Bluebib") for file in raised.files) > 30
    demo.export(path := tmp_path / "demo.fieldmarks")
    imported = fieldmarks.import_study(path).audit()
    assert imported.as_dict() == again.as_dict()
    imported.report(tmp_path / "audit.html")
    assert "&lt;throat&gt;" in (tmp_path / "audit.html").read_text()


def test_a_decision_follows_its_mark_and_not_its_id(small):
    def mark(id, corner):
        photos = {f"{n}.jpg": Concerned((corner, corner, corner + 0.1, corner + 0.1)) for n in range(9)}
        return Finding(id, "mark", "problem", [FIRST], "A mark.", "", photos, 0.5)

    decide(small.study, mark("first", 0.1), "dismissed")
    decide(small.study, mark("third", 0.4), "confirmed")
    later = review(small.study, Audit([mark("first", 0.8), mark("second", 0.12)]))
    assert [[one.id for one in some] for some in (later.findings, later.dismissed)] == [["first"], ["second"]]
    assert [decision.finding for decision in later.earlier] == ["third"]


def test_too_few_or_unreadable_photos_are_said_to_be_untested(small, photos):
    (photos / FIRST / "0.jpg").write_bytes(b"no picture")
    texts = " ".join(gap["text"] for gap in small.audit().as_dict()["not_tested"])
    assert f"{FIRST}: They have under 8 photos" in texts and "1 of the photos can't be read" in texts
    assert not small.audit().problems and small.discover(FIRST, **QUICK).findings() == []


def test_real_photos_with_wrong_labels_and_a_leak(real_data, pretrained, object_finder, tmp_path):
    folders = {"goldfinch": "047.American_Goldfinch", "indigo bunting": "014.Indigo_Bunting"}
    for label, folder in folders.items():
        for number, path in enumerate(sorted((real_data / "birds/images" / folder).iterdir())[:30]):
            own = "goldfinch" if number < 3 else label
            (target := tmp_path / ("test" if number >= 20 else "train") / own).mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy(path, target / f"{label}-{number}.jpg")
    photo = Image.open(tmp_path / "train/goldfinch/goldfinch-9.jpg")
    ImageOps.mirror(photo.crop((9, 12, photo.width - 7, photo.height - 7))).save(
        tmp_path / "test/goldfinch/copy.jpg"
    )
    problems = fieldmarks.open_study(pretrained("resnet18.tv_in1k"), tmp_path).audit().problems
    assert {finding.kind: set(finding.files) for finding in problems} == {
        "labels": {f"train/goldfinch/indigo bunting-{number}.jpg" for number in range(3)},
        "duplicates": {"train/goldfinch/goldfinch-9.jpg", "test/goldfinch/copy.jpg"},
    }


def test_a_demo_of_the_first_release_keeps_its_study_and_gains_the_misfiled_photos():
    before = fieldmarks.open_demo().study
    for file in MISFILED:
        before.path(file).unlink()
    after = fieldmarks.open_demo().study
    assert after.id == before.id and set(MISFILED) <= after.catalogue.labels.keys()


def test_classes_that_are_paired_with_the_wrong_outputs_are_problems(photos):
    swap = {FIRST: SECOND, SECOND: FIRST}
    assert not [one for one in open_small(photos).audit().findings if one.kind == "errors"]
    problems = open_small(photos, class_names=[swap.get(name, name) for name in NAMES]).audit().problems
    assert sorted((one.text, len(one.files)) for one in problems) == [
        (f"The model gets most photos of {own} wrong, and takes them for {other}.", 8)
        for own, other in swap.items()
    ]


def test_a_tint_is_tried_on_the_model_but_a_birds_own_colour_is_not(tmp_path):
    def kinds_tried():
        bench, tried = Bench(open_small(tmp_path).study), []
        bench.trial = lambda cue, *_, **__: tried.append(cue.style.split()[-1])
        style_findings(bench.study, bench, label)
        return tried

    label = "Ember Thrushlet"
    write_stamped(tmp_path, count=25)
    assert "tint" not in kinds_tried()
    for path in (tmp_path / label).iterdir():
        photo = Image.open(path)
        Image.blend(photo, Image.new("RGB", photo.size, (250, 70, 90)), 0.45).save(path)
    assert "tint" in kinds_tried()
