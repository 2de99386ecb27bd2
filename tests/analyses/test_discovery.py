import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import fieldmarks
from fieldmarks import demo
from fieldmarks.analyses.discovery import stored_run
from fieldmarks.analyses.engine import network_of
from fieldmarks.relevance.explanation import RULES, Explanation
from fieldmarks.study.catalogue import MissingImagesError
from fieldmarks.study.locations import move_images, move_weights
from fieldmarks.study.model import ChangedWeightsError, classifier_of
from fieldmarks.study.photos import model_pixels
from fieldmarks.study.study import Study, saved_studies
from fieldmarks.tasks.session import Session
from fieldmarks.tasks.store import Store
from support.networks import Residual, seeded
from support.small import EXACT, FIRST, NAMES, ONE_PASS, QUICK, SECOND, exact_maps, open_small


@pytest.fixture
def mapped(monkeypatch):
    """The number of maps in each call of the engine."""
    calls, original = [], Explanation.coarse_maps
    monkeypatch.setattr(
        Explanation,
        "coarse_maps",
        lambda self, neurons: calls.append(len(neurons)) or original(self, neurons),
    )
    return calls


def everything(found):
    return found.as_dict(), np.stack([found.components(file) for file in found.files]).tobytes()


def test_only_missing_maps_are_computed(small, mapped):
    few = small.discover(FIRST, limit=6, **EXACT)
    assert mapped == [24] * 6
    small.discover(FIRST, limit=6, recipe="exact", neurons=24, components=3, eps=0.5)
    assert len(mapped) == 6
    more = small.discover(FIRST, **EXACT)
    new_neurons = len(set(more.result.run.neurons) - set(few.result.run.neurons))
    assert more.files[:6] == few.files and sum(mapped[6:]) == 2 * 24 + 6 * new_neurons


@pytest.mark.parametrize("settings", [ONE_PASS, EXACT])
def test_a_stopped_damaged_or_cleared_run_gives_the_same_result(small, photos, settings):
    fresh, store = everything(small.discover(FIRST, **settings)), Store()
    for number, path in enumerate(sorted(store.folder.glob("*/*/*/*"))):
        if number % 2 or "Run" in path.parts:
            path.write_bytes(path.read_bytes()[:-3])
    assert everything(small.discover(FIRST, **settings)) == fresh
    store.free()

    def stop(progress):
        if progress.stage == "Finding components" and progress.done == (3 if settings is EXACT else 0):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        open_small(photos, progress=stop).discover(FIRST, **settings)
    assert everything(small.discover(FIRST, **settings)) == fresh


def test_stored_maps_are_close_to_the_engines(small):
    study, run = small.study, small.discover(FIRST, limit=1, **EXACT).result.run
    image = study.model_input(model_pixels(study, run.files[0]))
    exact = Explanation(
        network_of(classifier_of(study)), image, run.selection.target, RULES["same-sign"]
    ).maps(run.neurons)
    assert (exact_maps(study, run, run.files[0]).in_pixels(study) - exact).norm() < 0.02 * exact.norm()


def test_a_changed_photo_is_noticed_and_an_unreadable_one_skipped(small, photos):
    before = small.discover(FIRST, **QUICK)
    old = before.components(f"{FIRST}/0.jpg")
    shutil.copy(photos / SECOND / "0.jpg", photos / FIRST / "0.jpg")
    (photos / FIRST / "1.jpg").write_bytes(b"broken")
    after = open_small(photos).discover(FIRST, **QUICK)
    assert not np.array_equal(after.components(f"{FIRST}/0.jpg"), old)
    assert len(after.files) == 7 and list(after.result.run.skipped) == [f"{FIRST}/1.jpg"]


def test_a_moved_folder_is_named_and_costs_no_map(small, photos, mapped):
    small.discover(FIRST, **EXACT)
    moved = photos.rename(photos.with_name("elsewhere"))
    study = Study.load(small.study.id, Session())
    with pytest.raises(MissingImagesError, match="moved"):
        fieldmarks.OpenStudy(study).discover(FIRST, **EXACT)
    move_images(study, str(moved))
    assert len(fieldmarks.OpenStudy(study).discover(FIRST, **EXACT).files) == len(mapped) == 8


def test_changed_weights_are_named(photos, tmp_path):
    weights = shutil.copy(demo.WEIGHTS, tmp_path / "best.safetensors")
    id = open_small(photos, weights=weights).study.id
    shutil.copy(demo.RETRAINED_WEIGHTS, weights)
    study = Study.load(id, Session())
    with pytest.raises(ChangedWeightsError, match="has changed"):
        fieldmarks.OpenStudy(study).discover(FIRST, **QUICK)
    assert open_small(photos, weights=weights).study.id != id
    move_weights(study, str(demo.WEIGHTS))
    assert fieldmarks.OpenStudy(study).discover(FIRST, **QUICK).files


def test_one_model_on_one_folder_is_one_study_however_it_is_spelled(small, photos):
    assert open_small(photos, size=demo.INPUT_SIZE, fit="squash").study.id == small.study.id
    Store().free()
    assert open_small(photos, class_names=dict(enumerate(NAMES))).study.id == small.study.id
    assert (
        open_small(photos, class_names={name: NAMES.index(name) for name in NAMES[::-1]}).study.id
        == small.study.id
    )
    assert open_small(photos, size=96).study.id != small.study.id


def test_class_names_come_from_the_checkpoint(photos, tmp_path):
    order = {name: number for number, name in enumerate(NAMES[::-1])}
    torch.save({"model": load_file(demo.WEIGHTS), "class_to_idx": order}, weights := tmp_path / "best.pt")
    assert open_small(photos, weights=weights, class_names=None).study.record.outputs.names == NAMES[::-1]


def test_a_module_in_memory_shows_in_the_dashboard(photos):
    study = fieldmarks.open_study(seeded(Residual), photos, size=24)
    found = study.discover(FIRST, **QUICK)
    assert study.classes()[FIRST].target.reason == "most predicted"
    (saved,), _ = saved_studies(Session(computes=False))
    assert stored_run(saved, FIRST).files == found.files


def test_unlabelled_photos_are_grouped_by_prediction(photos, tmp_path):
    (flat := tmp_path / "flat").mkdir()
    for number, path in enumerate(sorted(photos.glob("*/*"))):
        shutil.copy(path, flat / f"{number}.jpg")
    study = open_small(flat)
    assert {label: len(summary.files) for label, summary in study.classes().items()} == {FIRST: 8, SECOND: 8}
    assert len(study.discover(SECOND, limit=2, **QUICK).files) == 2


@pytest.mark.parametrize("rules", ["gamma", "alpha-beta"])
def test_zennits_other_rules_point_to_the_same_marks(small, rules):
    def heat(**options):
        run = small.discover(FIRST, limit=1, recipe="exact", neurons=8, components=3, **options).result.run
        return torch.tensor(exact_maps(small.study, run, run.files[0]).in_pixels()).relu().sum(0).flatten()

    assert 0.5 < torch.cosine_similarity(heat(rules=rules), heat(), dim=0) < 0.9999


def test_the_goldfinch_has_its_wing_bar_and_its_face(real_data, pretrained):
    birds = real_data / "birds"
    study = fieldmarks.open_study(pretrained("resnet34.tv_in1k"), birds, annotations=birds, fit="squash")
    found = study.discover("European Goldfinch", limit=10, recipe="exact", neurons=100)
    best = {
        found.matrix().features_of(concept)[0]
        for concept in range(len(found.concepts))
        if found.matrix().features_of(concept)
    }
    assert "wing" in best and best & {"eye", "forehead", "crown", "beak"}
    assert max(path.stat().st_size for path in Store().folder.glob("*/Maps/*/*")) * 3 < 4e6  # for 300 neurons
