"""A study's classifier: loading it, and knowing when it has changed."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Preprocessing
from fieldmarks.models.spec import IN_MEMORY, ModelSpec
from fieldmarks.sharing import require_in_bounds
from fieldmarks.storage.files import stamp
from fieldmarks.study.locations import weights_digest
from fieldmarks.study.outputs import read_outputs
from fieldmarks.study.study import NOT_EXPORTED, Study
from fieldmarks.tasks.session import QUICK
from fieldmarks.tasks.task import task

if TYPE_CHECKING:
    from fieldmarks.models.classifier import Classifier
    from fieldmarks.models.loading import LoadedModule


class ChangedWeightsError(FieldmarksError):
    """The checkpoint is gone, or is no longer the one that the study was made with."""


@dataclass(frozen=True)
class Model:
    loaded: "LoadedModule"
    classifier: "Classifier"


def classifier_of(study: Study) -> "Classifier":
    return model_of(study).classifier


def model_of(study: Study) -> Model:
    """Loaded on first use. If it is no longer the model that the results are of, the work starts over."""
    study.session.require_computing()
    if study.is_exported:
        raise FieldmarksError(NOT_EXPORTED)
    if study.model is None or not study.seen.model_is_checked:
        in_memory = study.record.model.architecture == IN_MEMORY
        model = study.model = _kept_in_memory(study) if in_memory else _from_files(study)
        _reconcile(study, model)
        study.seen.model_is_checked = True
    return study.model


def code_has_changed(study: Study) -> bool:
    """Whether a file that the model's factory read was edited. Only loading it shows whether that matters."""
    return study.has_model and _edited(study.record.model_files)


@task("Load the edited model", QUICK)
def follow_code(study: Study) -> Study:
    """Call it before reading any result, which might be of the model as it was."""
    if code_has_changed(study):
        model_of(study)
    return study


def _edited(files: dict[str, str]) -> bool:
    # A file that is gone says nothing about the model, whose stored results still hold.
    return any(stamp(Path(file), anywhere=True) not in (seen, "") for file, seen in files.items())


def _kept_in_memory(study: Study) -> Model:
    if study.model is None:
        raise FieldmarksError(
            "This study's model was given in Python, so only Python can compute more with it. "
            "To compute here, open the study with a model name or module:factory and a checkpoint."
        )
    if not study.model.classifier.is_unchanged():
        raise FieldmarksError(
            "The module no longer computes what it did when the study was opened: something outside it that "
            "it uses has changed. Open a new study with it."
        )
    return study.model


def _from_files(study: Study) -> Model:
    record, spec = study.record, study.record.model
    if study.model and not _edited(study.model.loaded.files):
        return study.model
    if spec.weights:
        require_in_bounds(Path(spec.weights))
    if spec.weights and not Path(spec.weights).exists():
        raise ChangedWeightsError(f"The checkpoint {spec.weights} is gone. If it has moved, say where to.")
    if spec.weights and weights_digest(Path(spec.weights)) != spec.weights_digest:
        raise ChangedWeightsError(
            f"The checkpoint {spec.weights} has changed since this study was made. Start a new study "
            "with it, or say where the earlier weights are. This study's names and notes are kept."
        )
    arguments = (spec, record.preprocessing, study.session.device, len(record.outputs.names))
    if _edited(_load(*arguments).loaded.files):
        _load.cache_clear()
    return _load(*arguments)


@lru_cache(2)
def _load(spec: ModelSpec, preprocessing: Preprocessing, device: str, classes: int) -> Model:
    from fieldmarks.models.loading import load_module

    loaded = load_module(spec, preprocessing.size)
    return Model(loaded, loaded.classifier(preprocessing, device=device, classes=classes))


def _reconcile(study: Study, model: Model) -> None:
    record, fingerprint, files = study.record, model.classifier.fingerprint, model.loaded.files
    if fingerprint != record.fingerprint:  # a factory's code or a library has changed
        outputs = read_outputs(study, model.loaded, model.classifier, given=None, before=record.outputs)
        study.start_over(
            lambda record: replace(record, fingerprint=fingerprint, outputs=outputs, model_files=files),
            "The model's code has changed, so its results are out of date.",
        )
    if files != record.model_files:
        study.change(lambda record: replace(record, model_files=files))
