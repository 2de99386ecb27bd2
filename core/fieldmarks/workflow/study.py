"""A model, its images and their settings."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Preprocessing
from fieldmarks.models.outputs import Outputs
from fieldmarks.models.spec import EXPORTED, IN_MEMORY, ModelSpec
from fieldmarks.paths import home_folder
from fieldmarks.sharing import require_in_bounds
from fieldmarks.storage.files import digest, file_digest
from fieldmarks.storage.records import change_record, read_record
from fieldmarks.storage.store import RESULTS, Store
from fieldmarks.workflow.catalogue import Catalogue, Snapshot
from fieldmarks.workflow.session import Session

if TYPE_CHECKING:
    from torch import Tensor

    from fieldmarks.relevance.network import Network

RECORD_FILE = "study.json"
NAMES_FILE = "class-names.json"
SNAPSHOT_FILE = "photos.json"
UPLOADED = "upload:"
NOT_EXPORTED = "This study came without its model and photos, and the export doesn't hold this result."


@dataclass(frozen=True)
class StudyRecord:
    title: str
    model: ModelSpec
    images: str
    preprocessing: Preprocessing
    outputs: Outputs
    fingerprint: str  # of the model's weights and steps; the store's keys build on it
    targets: dict[str, int] = field(default_factory=dict)  # the outputs that the user chose for classes
    annotations: str | None = None
    created: datetime = field(default_factory=lambda: datetime.now().astimezone())


def studies_folder() -> Path:
    return home_folder() / "studies"


class ChangedWeightsError(FieldmarksError):
    """The checkpoint is gone, or is no longer the one that the study was made with."""


class Study:
    def __init__(self, id: str, record: StudyRecord, session: Session) -> None:
        self.id, self.record, self.session = id, record, session

    @classmethod
    def load(cls, id: str, session: Session) -> "Study":
        path = studies_folder() / id / RECORD_FILE
        if not re.fullmatch("[0-9a-f]{12}", id) or not path.exists():
            raise FieldmarksError("There is no such study here. It may have been deleted.")
        record = read_record(StudyRecord, path)
        if record.model.architecture == EXPORTED:
            session = replace(session, store=Store(path.parent / RESULTS))
        return cls(id, record, session)

    @property
    def folder(self) -> Path:
        """Where the user's own data on this study live."""
        return studies_folder() / self.id

    def with_session(self, session: Session) -> "Study":
        """The same study, with what it has loaded, for another session."""
        study = Study(self.id, self.record, session)
        vars(study).update(vars(self), session=session)
        return study

    def change(self, change: Callable[[StudyRecord], StudyRecord]) -> None:
        self.record = change_record(
            StudyRecord, self.folder / RECORD_FILE, lambda saved: change(saved or self.record)
        )

    @cached_property
    def catalogue(self) -> Catalogue:
        if self.is_exported:
            return read_record(Snapshot, self.folder / SNAPSHOT_FILE).catalogue()
        return Catalogue.open(Path(self.record.images))

    @property
    def is_exported(self) -> bool:
        """It came from another machine, with results but without its model and photos."""
        return self.record.model.architecture == EXPORTED

    @property
    def has_model(self) -> bool:
        """Whether another process could load its model."""
        return self.record.model.architecture not in (EXPORTED, IN_MEMORY)

    def delete(self) -> None:
        """Move the study to the `trash` folder, from which it can be moved back."""
        (trash := home_folder() / "trash" / os.urandom(4).hex()).mkdir(parents=True)
        self.folder.rename(trash / self.id)

    def key(self, *parts: Any) -> str:
        """A store key for a result of this model and preprocessing."""
        return digest(self.record.fingerprint, self.record.preprocessing, *parts)

    def path(self, file: str) -> Path:
        """A photo of the study, or one that was uploaded to compare with it."""
        if self.is_exported:
            raise FieldmarksError(NOT_EXPORTED)
        if re.fullmatch(f"{UPLOADED}[0-9a-f]{{32}}", file):
            return self.folder / "uploads" / file.removeprefix(UPLOADED)
        return self.catalogue.path(file)

    def photos_key(self, files: list[str]) -> str:
        return digest(
            [(file, "" if file.startswith(UPLOADED) else self.catalogue.stamp(file)) for file in files]
        )

    @cached_property
    def network(self) -> "Network":
        self.session.require_computing()
        spec = self.record.model
        if self.is_exported:
            raise FieldmarksError(NOT_EXPORTED)
        if spec.weights:
            require_in_bounds(Path(spec.weights))
        if spec.architecture == IN_MEMORY:
            raise FieldmarksError(
                "This study's model was given in Python, so only Python can compute more with it. "
                "To compute here, open the study with a model name or module:factory and a checkpoint."
            )
        if spec.weights and not Path(spec.weights).is_file():
            raise ChangedWeightsError(
                f"The checkpoint {spec.weights} is gone. If it has moved, say where to."
            )
        if spec.weights and file_digest(Path(spec.weights)) != spec.weights_digest:
            raise ChangedWeightsError(
                f"The checkpoint {spec.weights} has changed since this study was made. Start a new study "
                "with it, or say where the earlier weights are. This study's names and notes are kept."
            )
        network = load_network(spec, self.record.preprocessing, self.session.device)
        if network.fingerprint != self.record.fingerprint:  # a factory's code or a library changed
            self.change(lambda record: replace(record, fingerprint=network.fingerprint))
            raise ModelChangedError(
                "The model's code has changed, so its results are out of date. Try again."
            )
        return network

    def tensor(self, array: np.ndarray) -> "Tensor":
        """On the model's device, or on the chosen one if the work needs no model."""
        import torch

        from fieldmarks.devices import choose_device

        return torch.tensor(array, device=choose_device(self.session.device))

    def model_input(self, pixels: np.ndarray) -> "Tensor":
        return self.tensor(self.record.preprocessing.normalise(pixels))

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets only what it needs to load the rest, once, for itself."""
        return _in_worker, (self.id, self.record, self.session.device, self.session.store.folder.parent)


class ModelChangedError(FieldmarksError):
    """The same weights now take other steps."""


def _in_worker(id: str, record: StudyRecord, device: str, cache: Path) -> Study:
    os.environ["FIELDMARKS_CACHE"] = str(cache)  # a cluster's workers write to the client's store
    return Study(id, record, Session(device="spread" if device == "auto" else device))


@lru_cache(2)
def load_network(spec: ModelSpec, preprocessing: Preprocessing, device: str) -> "Network":
    from fieldmarks.devices import choose_device
    from fieldmarks.models.loading import load_module, prepare_classifier

    return prepare_classifier(load_module(spec)[0], preprocessing).to(choose_device(device))


def saved_studies(session: Session) -> tuple[list[Study], list[str]]:
    """The studies, newest first, and why any others can't be opened."""
    studies, problems = [], []
    for path in sorted(studies_folder().glob(f"*/{RECORD_FILE}"), key=lambda path: -path.stat().st_mtime):
        try:
            studies.append(Study.load(path.parent.name, session))
        except FieldmarksError as error:
            problems.append(str(error))
    return studies, problems
