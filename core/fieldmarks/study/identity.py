"""However it is spelled, the same model on the same photos is one study, with one set of notes."""

from dataclasses import replace
from typing import Any

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Preprocessing
from fieldmarks.models.spec import IN_MEMORY, is_factory
from fieldmarks.storage.files import digest
from fieldmarks.study.model import Model
from fieldmarks.study.record import StudyRecord
from fieldmarks.study.study import saved_studies
from fieldmarks.tasks.session import Session


def study_id(
    session: Session, record: StudyRecord, model: Model, *, named: bool, given: dict[str, Any]
) -> str:
    """That of the saved study of the same things, or a new one.

    The user `named` the architecture or left it to the checkpoint, and has `given` some of the preprocessing.
    """
    identity, saved = _identity(record), saved_studies(session)[0]
    same = (study.id for study in saved if _identity(study.record) == identity)
    earlier = (study.id for study in saved if _was_opened_alike(study.record, record, model, named, given))
    return next(same, None) or next(earlier, identity)


def _identity(record: StudyRecord) -> str:
    spec = record.model
    weights = record.fingerprint if spec.architecture == IN_MEMORY else spec.weights_digest
    choices = (spec.output, spec.multi_label, _given_names(record))
    return digest(spec.architecture, weights, record.images, record.preprocessing, *choices)[:12]


def _given_names(record: StudyRecord) -> list[str] | None:
    return record.outputs.names if record.outputs.source == "given" else None


def _was_opened_alike(
    old: StudyRecord, new: StudyRecord, model: Model, named: bool, given: dict[str, Any]
) -> bool:
    """Whether the same call made this study in format 1.

    That went by a checkpoint's keys alone, read a model's first output, and had another fingerprint.
    """
    from fieldmarks.models.architectures import outline
    from fieldmarks.models.loading import with_model_channels

    architecture = old.model.architecture
    if (old.opened_as, old.images, old.model.weights_digest) != (1, new.images, new.model.weights_digest):
        return False
    if _given_names(old) != _given_names(new):
        return False
    if architecture == new.model.architecture:
        usual = model.loaded.usual or Preprocessing()
    elif named or new.model.weights is None or is_factory(architecture):
        return False
    else:
        usual = outline(architecture)[1]
    then = with_model_channels(replace(replace(usual, **given), value_range=None), model.loaded.module)
    return old.preprocessing == then and (
        architecture != IN_MEMORY or old.fingerprint == _graph_digest(model)
    )


def _graph_digest(model: Model) -> str | None:
    from fieldmarks.relevance.capture import prepare

    classifier = model.classifier
    try:
        return prepare(classifier.module, classifier.image_shape, classifier.readout.name).digest
    except FieldmarksError:
        return None
