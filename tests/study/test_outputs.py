"""Multi-label models, photos with several labels, and models that are no classifiers."""

import shutil

import numpy as np
import pytest
import torch
from torch import nn

import fieldmarks
from fieldmarks.analyses.classes import Tally
from support.swatches import COLOURS, SIDE, Colours, accuracies, swatch

SEEN = {"size": SIDE, "fit": "squash"}
PAIRS = [(0,), (1,), (2,), (0, 1), (1, 2), (0, 2)]


@pytest.fixture
def table(tmp_path):
    def write(header, row):
        lines = [header]
        for seed, channels in enumerate(PAIRS * 2):
            swatch(*channels, seed=seed).save(tmp_path / f"{seed}.png")
            lines.append(f"{seed}.png,{row(channels)}")
        (path := tmp_path / "labels.csv").write_text("\n".join(lines))
        return path

    return write


def joined(separator):
    return "path,labels", lambda channels: '"' + separator.join(COLOURS[n] for n in channels) + '"'


TICKED = ("path," + ",".join(COLOURS), lambda channels: ",".join(str(int(n in channels)) for n in range(3)))


@pytest.mark.parametrize("form", [joined("|"), joined("; "), joined(", "), TICKED])
def test_a_photo_counts_for_each_of_its_labels(table, form):
    study = fieldmarks.open_study(Colours(), table(*form), **SEEN)
    summaries = study.classes()
    assert list(summaries) == COLOURS and study.study.record.outputs.multi_label
    assert {(one.by_split["other"], one.false_alarms) for one in summaries.values()} == {
        (Tally(6, 6), Tally(0, 6))
    }


def test_probabilities_are_the_sigmoids_and_each_label_is_judged_alone(table, tmp_path):
    module = nn.Sequential(Colours(), nn.Sigmoid())
    study = fieldmarks.open_study(module, table(*joined("|")), **SEEN)
    found = study.discover(COLOURS[1], components=3)
    expected = module(study.study.model_input(np.array(swatch(0, 1, seed=3))[None]))[0].tolist()
    summary = found.explain("3.png").components.summary
    assert dict(summary.predictions) == pytest.approx(dict(enumerate(expected))) and sorted(
        summary.found
    ) == [0, 1]
    removal = found.removal(0)
    assert removal.probability > 0.9 and removal.accuracy == 1 > removal.accuracy_without
    assert found.shortcuts()[0].elsewhere[COLOURS[0]].looked_at == 4  # the red photos that have no green
    assert study.check().checks[-1].status == "ok"
    assert study.learn_bases(settings=fieldmarks.BasisSettings(max_epochs=1)).detectors().explained > 0


def test_a_label_that_is_always_on_is_all_false_alarms(swatches):
    module = Colours()
    module.head.bias.data[:] = 1
    study = fieldmarks.open_study(module, swatches, multi_label=True, **SEEN)
    assert {(one.accuracy, one.false_alarms.share) for one in study.classes().values()} == {(1, 1)}
    assert study.check().checks[-1].status != "ok"


def test_a_missed_label_is_not_blamed_on_the_photos_other_label(table):
    module = Colours()
    module.head.bias.data[1] = -99
    green = fieldmarks.open_study(module, table(*joined("|")), **SEEN).classes()[COLOURS[1]]
    assert green.accuracy == 0 and set(green.predictions.values()) == {None}


def one_output(weights, bias):
    module = Colours()
    module.head = nn.Linear(3, 1)
    module.head.weight.data, module.head.bias.data = torch.tensor([weights]), torch.tensor([bias])
    return module


@pytest.mark.parametrize("classes", [3, 2, 1])
def test_a_quantity_is_refused_by_name(swatches, classes):
    for name in COLOURS[classes:]:
        shutil.rmtree(swatches / name)
    with pytest.raises(fieldmarks.FieldmarksError, match="regression"):
        fieldmarks.open_study(one_output([10.0, 40, 90], 25.0), swatches, **SEEN)


def test_one_logit_is_two_classes(swatches):
    shutil.rmtree(swatches / COLOURS[2])
    module = one_output([-30.0, 30, 0], 0.0)
    assert accuracies(fieldmarks.open_study(module, swatches, **SEEN)) == [1, 1]
    shutil.rmtree(swatches / COLOURS[0])
    assert accuracies(fieldmarks.open_study(module, swatches, class_names=COLOURS[:2], **SEEN)) == [1]
