import shutil
from dataclasses import replace

import numpy as np
import pytest

from fieldmarks import BasisSettings, FieldmarksError
from fieldmarks.analyses.bases import training
from fieldmarks.analyses.bases.labelling import annotated_split
from fieldmarks.analyses.bases.streams import Stream, basis_layers
from fieldmarks.basis.basis import load_basis
from fieldmarks.demo import RETRAINED_WEIGHTS
from fieldmarks.study.bases import BasisId, open_basis
from fieldmarks.study.model import classifier_of
from fieldmarks.study.outlines import add_outline
from fieldmarks.study.photos import model_pixels
from fieldmarks.tasks.store import Store
from support.small import FIRST, QUICK, open_small

SHORT = BasisSettings(max_epochs=3)


def directions(learned):
    return open_basis(learned.study, BasisId(learned.bases.id, "uibe+ccl")).directions.cpu().numpy()


def test_the_head_after_any_layer_gives_the_models_prediction(small):
    study, file = small.study, f"{FIRST}/0.jpg"
    expected = classifier_of(study).probabilities(study.model_input(model_pixels(study, file)[None])).cpu()
    for layer in basis_layers(study).shapes:
        (batch,) = Stream(study, layer, [file])
        np.testing.assert_allclose(
            classifier_of(study).head(layer)(batch.float()).softmax(1).cpu(), expected, atol=2e-3
        )


def test_a_cancelled_run_resumes_to_the_same_basis(small, photos, monkeypatch):
    whole = directions(small.learn_bases(settings=SHORT))
    shutil.rmtree(small.study.folder / "bases")
    Store().free()
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    seen = []

    def stop(progress):
        if "classifier" in progress.stage:
            seen.append(progress.done)
            if progress.done > 500 and seen[0] < 333:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        open_small(photos, progress=stop).learn_bases(settings=SHORT)
    seen.clear()
    assert np.array_equal(directions(open_small(photos, progress=stop).learn_bases(settings=SHORT)), whole)


def test_without_annotations_it_can_be_explored_named_and_exchanged(small, photos, tmp_path):
    learned, found = small.learn_bases(settings=SHORT), small.discover(FIRST, **QUICK)
    (detector, push), *_ = learned.explain(found.files, FIRST)
    effect = learned.effect(detector)
    assert push > 0 and 0 in dict(effect.up) and effect.relevance
    assert all(distances.max() > 0 for distances in learned.detectors().regions(detector).values())
    assert learned.match(found)[0][0][1] > 0.1
    learned.name(detector, "=throat")
    Store().free()
    learned.export(path := tmp_path / "basis.safetensors")
    imported = open_small(photos, size=96).import_basis(path)
    assert imported.names() == {detector: "=throat"} and np.array_equal(
        directions(imported), directions(learned)
    )
    with pytest.raises(FieldmarksError, match="needs annotations"):
        learned.labelling()


def test_neither_learning_nor_the_search_sees_the_validation_photos(demo, monkeypatch):
    seen, extracted = set(), Stream.extracted.__func__
    monkeypatch.setattr(
        Stream,
        "extracted",
        classmethod(lambda cls, *arguments: seen.update(arguments[2]) or extracted(cls, *arguments)),
    )
    learned = demo.learn_bases(settings=BasisSettings(max_epochs=2), limit=40, trials=3)
    learning, validation = annotated_split(demo.study, demo.study.record.annotations, limit=40)
    assert seen == set(learning) and len(validation) == 12
    labelling = learned.labelling()
    assert list(labelling.scores) == ["natural", "uibe", "uibe+ccl"]
    assert all(
        0 < score.s2 <= score.s1 == pytest.approx(score.label_iou.sum())
        for score in labelling.scores.values()
    )


def test_a_basis_of_another_model_is_refused_and_one_of_an_unknown_model_is_marked(small, photos, tmp_path):
    small.learn_bases(settings=BasisSettings(max_epochs=1)).export(path := tmp_path / "basis.safetensors")
    other = open_small(photos, weights=RETRAINED_WEIGHTS)
    with pytest.raises(FieldmarksError, match="learned for another model"):
        other.import_basis(path)
    assert small.import_basis(path).bases.is_of_this_model
    path.write_bytes(replace(load_basis(path), model=()).to_bytes())
    (unknown := other.import_basis(path)).export(path)
    assert not unknown.bases.is_of_this_model and load_basis(path).model == ()


def test_one_annotated_photo_is_enough_to_learn_and_two_to_label(small):
    for number, can_be_labelled in enumerate((False, True)):
        add_outline(small.study, f"{FIRST}/{number}.jpg", "wing", [(0.2, 0.2), (0.6, 0.2), (0.6, 0.6)])
        learned = small.learn_bases(settings=BasisSettings(max_epochs=1))
        assert learned.can_be_labelled == can_be_labelled and learned.detectors().explained > 0
    assert learned.labelling().validation == 1


def test_an_unknown_layer_gets_suggestions(small):
    with pytest.raises(FieldmarksError, match="Did you mean layer2"):
        small.learn_bases(layer="layer2")
