import json

import numpy as np
import pytest
from torchvision.models import resnet18

import fieldmarks
from fieldmarks.analyses.neurons import closest_neurons
from fieldmarks.errors import FieldmarksError, UnsupportedModelError
from fieldmarks.tasks.store import Store
from support.architectures import KINDS, Cbam, Plain, Squeezed, built, dinov2, timm_vit
from support.small import EXACT, FIRST, ONE_PASS, QUICK, SECOND

NAMES = [FIRST, SECOND, "other"]
SEEN = {"size": 32, "fit": "squash", "mean": (0.5,) * 3, "std": (0.25,) * 3, "class_names": NAMES}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_has_concepts_scores_baselines_a_check_and_a_basis(kind, photos, masks):
    study = fieldmarks.open_study(built(kind), photos, **SEEN, annotations=masks)
    found = study.discover(FIRST, **ONE_PASS)
    assert found.components(found.files[0]).max() == 255
    methods = found.compare_methods()
    assert {"DCNE", "Blobs", "ICE", "Grad-CAM", "LayerCAM"} <= set(methods)
    assert all(0 <= method.score.iou.mean <= 1 for method in methods.values())
    assert found.matrix().features == ["middle"] and study.check().verdict != "unsupported"
    bases = study.learn_bases(settings=fieldmarks.BasisSettings(max_epochs=1))
    assert np.isfinite(bases.labelling().scores["uibe+ccl"].s2)


def test_an_input_need_not_be_square(photos):
    found = fieldmarks.open_study(built(Plain), photos, size=(32, 64), class_names=NAMES).discover(
        FIRST, **ONE_PASS
    )
    assert found.components(found.files[0]).shape == (5, 32, 64)


def test_one_logit_without_its_axis_is_checked_and_explained(photos):
    study = fieldmarks.open_study(built(Squeezed), photos, size=32, class_names=[FIRST, SECOND])
    assert study.check().verdict != "unsupported" and len(study.discover(FIRST, **ONE_PASS).files) == 8


@pytest.mark.parametrize(("kind", "exact"), [(Plain, True), (timm_vit, False)])
def test_a_photos_neurons_are_exact_where_the_model_has_rules(photos, kind, exact):
    study = fieldmarks.open_study(built(kind), photos, size=32, class_names=NAMES)
    run = study.discover(FIRST, **ONE_PASS).result.run
    closest = closest_neurons(study.study, run.selection, run.files[0], 0)
    assert closest.are_exact == exact and closest.maps.in_pixels().shape == (8, 32, 32)
    assert np.abs(closest.maps.in_pixels()).max() > 0


def test_exact_maps_of_a_transformer_are_refused_by_name(photos):
    with pytest.raises(UnsupportedModelError, match=r"attention|transformer"):
        fieldmarks.open_study(built(timm_vit), photos, size=32, class_names=NAMES).discover(FIRST, **EXACT)


def test_a_saved_hugging_face_folder_brings_its_names_and_preprocessing(photos, tmp_path):
    from transformers import ViTImageProcessor

    dinov2(id2label=dict(enumerate(NAMES[::-1]))).save_pretrained(folder := tmp_path / "saved")
    ViTImageProcessor(size={"height": 32, "width": 32}, image_mean=[0.1, 0.2, 0.3]).save_pretrained(folder)
    study = fieldmarks.open_study(str(folder), photos)
    seen = study.study.record.preprocessing
    assert study.study.record.outputs.names == NAMES[::-1]
    assert (seen.shape, seen.fit, seen.mean) == ((32, 32), "squash", (0.1, 0.2, 0.3))
    assert study.discover(FIRST, **ONE_PASS).result.run.selection.target == 2


def test_a_backbone_without_a_head_is_refused(photos, tmp_path):
    dinov2().dinov2.save_pretrained(tmp_path / "backbone")
    with pytest.raises(FieldmarksError, match="no weights for classifier"):
        fieldmarks.open_study(str(tmp_path / "backbone"), photos)


def test_a_folders_own_code_never_runs(photos, tmp_path):
    (folder := tmp_path / "custom").mkdir()
    classes = {"AutoConfig": "own.Config", "AutoModelForImageClassification": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(UnsupportedModelError, match="own code"):
        fieldmarks.open_study(str(folder), photos)
    assert not (tmp_path / "ran").exists()


def test_a_class_with_notes_keeps_their_recipe(small):
    small.discover(FIRST, **ONE_PASS).note(0, name="bib")
    Store().free()
    assert small.discover(FIRST, **QUICK).notes().name(0) == "bib"
    recipes = [
        small.discover(label, **settings).result.run.selection.recipe.maps
        for label, settings in [(FIRST, QUICK), (FIRST, EXACT), (SECOND, QUICK)]
    ]
    assert recipes == ["one-pass", "exact", "exact"]


@pytest.mark.parametrize(("kind", "maps"), [(resnet18, "one-pass"), (Plain, "exact"), (Cbam, "one-pass")])
def test_only_a_narrow_model_with_rules_opens_with_exact_maps(photos, kind, maps):
    found = fieldmarks.open_study(built(kind), photos, size=224).discover(FIRST, limit=1, target=0, **QUICK)
    assert found.result.run.selection.recipe.maps == maps
