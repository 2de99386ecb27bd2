"""The model check of a study, or of a model alone."""

from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.analyses.checking.maps import check_maps
from fieldmarks.analyses.checking.results import Check, ModelCheck
from fieldmarks.analyses.classes import summarise_classes
from fieldmarks.analyses.predictions import predict, sampled_files
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Preprocessing
from fieldmarks.statistics import least_share
from fieldmarks.study.catalogue import SPLIT_NAMES
from fieldmarks.study.model import model_of
from fieldmarks.study.opening import Setup
from fieldmarks.study.photos import photos_state, readable_pixels
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.session import BACKGROUND, Session

if TYPE_CHECKING:
    from torch import nn

    from fieldmarks.models.loading import LoadedModule

MAPPED_PHOTOS, PREDICTED_PHOTOS = 32, 64


def _checked_files(study: Study) -> list[str]:
    """From the most held-out split, as far as it has enough."""
    order, split_of = list(SPLIT_NAMES), study.catalogue.split_of
    return sorted(sampled_files(study), key=lambda file: order.index(split_of[file]))[:PREDICTED_PHOTOS]


def _photos_and_names(study: Study) -> object:
    files, record, catalogue = _checked_files(study), study.record, study.catalogue
    facts = [(catalogue.labels[file], catalogue.split_of[file]) for file in files]
    return photos_state(study, files), facts, len(catalogue.classes), record.outputs.names, record.targets


@analysis("Check the model", BACKGROUND, reads=_photos_and_names)
def check_study(study: Study, recipe: Recipe) -> ModelCheck:
    files, record, model = _checked_files(study), study.record, model_of(study)
    readable = (file for file, prediction in predict(study, files).items() if not prediction.problem)
    if not (photos := list(readable_pixels(study, list(islice(readable, MAPPED_PHOTOS))).values())):
        raise FieldmarksError("None of the study's first photos can be read, so the model can't be checked.")
    maps = check_maps(study.session, model.classifier, record.preprocessing, photos, recipe, record.outputs)
    return ModelCheck([*_checkpoint(model.loaded, record.preprocessing), *maps, _accuracy(study, files)])


def check_without_photos(
    session: Session, setup: Setup, module: "nn.Module | None", recipe: Recipe
) -> ModelCheck:
    """What can be said from the model alone, on a few of the demo's drawings."""
    from fieldmarks.demo.pictures import draw_picture
    from fieldmarks.models.loading import copied_module, load_module

    loaded = (
        load_module(setup.spec(), setup.preprocessing.get("size"))
        if module is None
        else copied_module(module, setup.spec(in_memory=True))
    )
    preprocessing = loaded.preprocessing(setup.preprocessing)
    classifier = loaded.classifier(preprocessing, device=session.device, classes=len(setup.class_names or ()))
    drawings = [preprocessing.render(draw_picture((), seed=seed).image) for seed in range(2)]
    maps = check_maps(session, classifier, preprocessing, drawings, recipe, None)
    accuracy = Check("Accuracy", "skipped", "This needs your photos.")
    return ModelCheck([*_checkpoint(loaded, preprocessing), *maps, accuracy])


def _checkpoint(loaded: "LoadedModule", preprocessing: Preprocessing) -> list[Check]:
    name = "Opened as it was trained"
    if found := loaded.contradictions(preprocessing):
        return [Check(name, "warning", f"The checkpoint says that {', and '.join(found)}.")]
    stated = [*(["architecture"] if loaded.stated_architecture else []), *loaded.stated_preprocessing]
    text = f"These are as the checkpoint says: {', '.join(stated).replace('_', ' ')}."
    return [Check(name, "ok", text)] if stated else []


def _accuracy(study: Study, files: list[str]) -> Check:
    name, sample = "Accuracy", set(files)
    named = [
        one
        for one in summarise_classes(study).values()
        if one.target and one.target.reason != "most predicted"
    ]
    outcomes = [file not in one.misclassified for one in named for file in one.predictions if file in sample]
    outputs, classes = len(study.record.outputs.names), len(study.catalogue.classes)
    if not outcomes and outputs < classes:
        text = (
            f"The model has {outputs} outputs, but the photos have {classes} classes. Give its class names."
        )
        return Check(name, "warning", text)
    if not outcomes:
        return Check(name, "skipped", "No class of the photos is named like an output of the model.")
    accuracy, chance = float(np.mean(outcomes)), 1 / outputs
    splits = {SPLIT_NAMES[study.catalogue.split_of[file]] for file in files} if study.catalogue.splits else ()
    photos = " ".join(filter(None, (" and ".join(sorted(splits)), "photos")))
    text = f"{accuracy:.0%} on {len(outcomes)} {photos}, where chance is {100 * chance:.2g}%."
    if study.record.outputs.multi_label:  # saying yes to everything finds every label
        chance = float(np.mean([one.false_alarms.share for one in named if one.false_alarms] or [0.5]))
        text = (
            f"It finds {accuracy:.0%} of {len(outcomes)} labels in {photos}, and says {chance:.0%} of "
            "absent ones."
        )
    if least_share(accuracy, len(outcomes)) > chance and accuracy > chance + 0.1:
        return Check(name, "ok", text, accuracy)
    if accuracy > (1 + chance) / 2:
        return Check(name, "skipped", f"{text} That is too few photos to judge.", accuracy)
    advice = "Check the preprocessing (size, mean, std) and the order of the class names."
    return Check(name, "warning", f"{text} {advice}", accuracy)
