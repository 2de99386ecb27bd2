"""A study as it would be opened, with whatever its files leave open settled by trying the model."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.errors import FieldmarksError
from fieldmarks.file_names import spelled
from fieldmarks.images.readings import other_readings
from fieldmarks.images.sources import split_rule
from fieldmarks.models import orders
from fieldmarks.models.outputs import Outputs
from fieldmarks.models.spec import PLAIN, TRANSFORMING
from fieldmarks.storage.records import FORMAT
from fieldmarks.study.catalogue import Catalogue
from fieldmarks.study.identity import study_id
from fieldmarks.study.locations import absolute
from fieldmarks.study.model import Model
from fieldmarks.study.outputs import read_outputs
from fieldmarks.study.photos import sampled_range
from fieldmarks.study.record import RECORD_FILE, StudyRecord
from fieldmarks.study.setup import Setup
from fieldmarks.study.study import Study
from fieldmarks.study.trials import answers, tried_files, tried_pixels
from fieldmarks.tasks.session import Session

if TYPE_CHECKING:
    from fieldmarks.models.loading import LoadedModule

LEAST_AGREEMENT = 0.6  # between the model and classes that the user didn't point to


def draft_study(session: Session, setup: Setup, loaded: "LoadedModule", catalogue: Catalogue) -> Study:
    """Not saved yet. Unlabelled photos get the classes in their names or a table, if the model agrees."""
    study = _draft(session, setup, loaded, catalogue)
    images = absolute(setup.images)
    if catalogue.classes or split_rule(images)[1] or _is_saved(study):
        return study
    for reading in other_readings(images, catalogue.collection):
        with suppress(FieldmarksError):
            labelled = Catalogue.open(Path(reading.images))
            if _model_agrees(
                other := _draft(session, replace(setup, images=reading.images), loaded, labelled)
            ):
                return other
    return study


def _draft(session: Session, setup: Setup, loaded: "LoadedModule", catalogue: Catalogue) -> Study:
    spec, images, names = loaded.spec, absolute(setup.images), setup.class_names
    preprocessing = loaded.preprocessing(setup.preprocessing)
    classifier = loaded.classifier(
        preprocessing, device=session.device, classes=len(names or catalogue.classes)
    )
    model_name = Path(spec.weights).name if spec.weights else spec.architecture.rpartition("/")[2]
    record = StudyRecord(
        spelled(setup.title or f"{model_name} on {split_rule(images)[0].name}"),
        spec,
        str(images),
        preprocessing,
        Outputs(names, "given") if names is not None else Outputs([], "none"),
        classifier.fingerprint,
        model_files=loaded.files,
        photos_range=sampled_range(catalogue),
        opened_as=FORMAT,
    )
    model = Model(loaded, classifier)
    id = study_id(session, record, model, named=setup.model is not None, given=setup.preprocessing)
    study = Study(id, record, session)
    study.catalogue, study.model = catalogue, model
    if spec.weights and spec.architecture in TRANSFORMING and not _was_transformed(study, loaded):
        from fieldmarks.models.loading import load_module

        plain = load_module(replace(spec, architecture=spec.architecture + PLAIN))
        return _draft(session, setup, plain, catalogue)
    study.record = replace(record, outputs=read_outputs(study, loaded, classifier, given=names))
    return study


def _is_saved(study: Study) -> bool:
    return (study.folder / RECORD_FILE).exists()


def _was_transformed(study: Study, loaded: "LoadedModule") -> bool:
    from fieldmarks.models.checkpoints import read_checkpoint
    from fieldmarks.models.input_transform import was_transformed

    weights, name = Path(loaded.spec.weights or ""), loaded.spec.architecture
    found = None
    if pixels := tried_pixels(study, tried_files(study)):
        images = study.model_input(np.stack([*pixels.values()]))
        found = was_transformed(loaded.module, read_checkpoint(weights)[0], images)
    if found is None and not _is_saved(study):
        raise FieldmarksError(
            f"{weights.name} doesn't show whether it was trained with transform_input, which torchvision "
            f"turns on when it loads its published weights. If you started from those, name the model "
            f"{name}.transformed; if you trained it from scratch, {name}{PLAIN}."
        )
    return found is not False


def _model_agrees(study: Study) -> bool:
    assert study.model is not None
    outputs = study.record.outputs
    order = {label: found[0] for label in study.catalogue.classes if (found := outputs.matches(label))}
    if len(order) < len(study.catalogue.classes):
        return False
    given = answers(study, study.model.classifier, tried_pixels(study, tried_files(study)))
    is_often = sum(orders.hits(order, given)) >= LEAST_AGREEMENT * len(given)
    return is_often and orders.beats_chance(order, given, len(order))
