"""The demo's planted facts, found again."""

import pytest

import fieldmarks
from fieldmarks.analyses.classes import confusion
from fieldmarks.analyses.comparing import Change
from fieldmarks.analyses.features import masks
from fieldmarks.demo import LOOK_ALIKE_MARK, LOOK_ALIKES, MISFILED, SHORTCUT_SPECIES, SPECIES
from fieldmarks.demo.pictures import draw_picture
from fieldmarks.study import outlines
from support.small import FIRST, open_small

MARKS = {species.name: species.marks for species in SPECIES}


def names(found):
    return [found.matrix().suggested_name(concept) for concept in range(len(found.concepts))]


@pytest.mark.parametrize("label", [*LOOK_ALIKES, SHORTCUT_SPECIES])
def test_each_mark_is_on_a_concept(demo, label):
    found = demo.discover(label, limit=30)
    assert set(MARKS[label]) <= set(names(found))
    assert found.score().iou.low > 2 * found.score().chance


def test_the_shortcut_ranks_first_and_is_sized(demo):
    found = demo.discover(SHORTCUT_SPECIES, limit=30)
    first, *others = found.shortcuts()
    assert (
        names(found)[first.concept] == "watermark"
        and first.flagged
        and not any(other.flagged for other in others)
    )
    removal = found.removal(first.concept)
    assert removal.drop.low > removal.control_drop.high and removal.accuracy_without < 0.5 < removal.accuracy
    assert not any(presence.files for presence in first.elsewhere.values())
    source = demo.study.record.annotations
    stamped = {file for file in found.files if "watermark" in masks(demo.study, source, file).features}
    assert set(removal.by_file) == stamped
    affected, files = {row["file"] for row in found.affected(first.concept)}, demo.study.catalogue.labels
    files = [file for file in files if file not in MISFILED]  # which have no annotations
    everywhere = {file for file in files if "watermark" in masks(demo.study, source, file).features}
    assert stamped <= affected <= everywhere and len(affected) >= 0.9 * len(everywhere)


def test_a_mark_is_sighted_in_the_other_species_that_has_it(demo):
    found = demo.discover(SHORTCUT_SPECIES, limit=30)
    evidence = next(one for one in found.shortcuts() if names(found)[one.concept] == "tail tip")
    assert [label for label, presence in evidence.elsewhere.items() if presence.share > 0.2] == [
        "Masked Flicktail"
    ]


def test_the_look_alikes_differ_by_their_one_mark(demo):
    first, second = (demo.discover(label, limit=30) for label in LOOK_ALIKES)
    contrast = first.contrast(second)
    top = contrast.concepts[0]
    assert (top.side, names(first)[top.concept]) == (0, LOOK_ALIKE_MARK)
    assert {"red cap", "wing bar"} <= {
        names(first)[entry.concept] for entry in contrast.concepts if entry.side == 0 and entry.shared
    }


def test_retraining_loses_the_shortcut(demo):
    before = demo.discover(SHORTCUT_SPECIES, limit=30)
    change = before.changes(fieldmarks.open_demo(retrained=True).discover(SHORTCUT_SPECIES, limit=30))
    assert names(before).index("watermark") in change.lost
    assert "tail tip" in {names(before)[old] for old, _ in change.kept}


def test_merged_and_split_concepts_form_one_group():
    change = Change(kept=[(0, 1), (2, 3), (4, 0), (2, 1)], lost=[], gained=[])
    assert change.kept_groups == [([0, 2], [1, 3]), ([4], [0])]


def test_a_misclassified_photo_lacks_the_shortcut(demo):
    found, summaries = demo.discover(SHORTCUT_SPECIES, limit=30), demo.classes()
    labels, counts = confusion(summaries)
    wrong = summaries[SHORTCUT_SPECIES].misclassified
    assert counts.sum() - counts.trace() - len(MISFILED) == len(wrong) > 0 and labels == list(MARKS)
    assert all(names(found).index("watermark") in found.explain(file).missing for file in wrong)


def test_a_new_photo_is_matched_for_both_classes(demo, tmp_path):
    draw_picture(MARKS[LOOK_ALIKES[1]], seed=987654).image.save(path := tmp_path / "new.png")
    found, other = (demo.discover(label, limit=30) for label in LOOK_ALIKES)
    own, predicted = found.explain_prediction(path)
    assert names(found).index(LOOK_ALIKE_MARK) in own.missing
    assert {"red cap", "wing bar"} <= {
        names(other)[concept] for concept in predicted.concepts if concept is not None
    }


def test_methods_and_sweeps(demo):
    found = demo.discover(LOOK_ALIKES[1], limit=5, neurons=50)
    methods = found.compare_methods()
    assert list(methods) == [
        "DCNE",
        "Blobs",
        "ICE",
        "CRP-10",
        "CRP-50",
        "Grad-CAM",
        "XGradCAM",
        "LayerCAM",
        "FullGrad",
    ]
    assert methods["DCNE"].score.iou == found.score().iou == found.sweep()["components"][10].iou
    assert methods["CRP-50"].score.iou.mean >= methods["CRP-10"].score.iou.mean


def test_an_outline_becomes_a_mask_in_the_same_place(photos):
    study, file = open_small(photos, fit="crop", crop_fraction=0.5).study, f"{FIRST}/0.jpg"
    outlines.add_outline(study, file, "corner", [(0, 0), (0.5, 0), (0.5, 0.25), (0, 0.25)])
    mask = masks(study, study.record.annotations, file).unpacked()["corner"]
    assert mask[:31, :63].all() and mask.mean() == pytest.approx(1 / 8, abs=0.01)
    outlines.remove_outline(study, outlines.saved_outlines(study)[0])
    assert study.record.annotations is None
