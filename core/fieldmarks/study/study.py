"""A model, its images and their settings."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from filelock import FileLock

from fieldmarks.errors import EditConflictError, FieldmarksError
from fieldmarks.models.spec import EXPORTED, IN_MEMORY
from fieldmarks.sharing import is_in_bounds
from fieldmarks.storage.files import digest, plain_file_stamp, stamp
from fieldmarks.storage.records import Record, change_record, read_record, shared_record
from fieldmarks.study.catalogue import Catalogue, Snapshot
from fieldmarks.study.record import RECORD_FILE, SNAPSHOT_FILE, StudyRecord, studies_folder
from fieldmarks.tasks.session import OutOfDateError, Session
from fieldmarks.tasks.store import RESULTS, Store

if TYPE_CHECKING:
    from torch import Tensor

    from fieldmarks.study.model import Model

UPLOADED = "upload:"
NOT_EXPORTED = "This study came without its model and photos, and the export doesn't hold this result."


class NoStudyError(FieldmarksError):
    """It was never here, or has been deleted."""


@dataclass
class Observations:
    """What one page or call has seen of the study's files. It looks at each once."""

    stamps: dict[str, str] = field(default_factory=dict)
    folders: dict[str, str] = field(default_factory=dict)  # of photos → its full path, if it may be read
    unreadable: dict[str, str] = field(default_factory=dict)  # file → why
    suspects: set[str] | None = None  # files that could not be read before, and are yet to be tried again
    pixel_digests: dict[str, str] = field(default_factory=dict)
    all_photos: str | None = None  # a digest of their stamps
    model_is_checked: bool = False


class Study:
    def __init__(self, id: str, record: StudyRecord, session: Session) -> None:
        self.id, self.record, self.session = id, record, session
        self.seen = Observations()
        self.model: Model | None = None  # once `model_of` has loaded it
        self.relatives: dict[
            str, Study
        ] = {}  # other studies by id; one of a module in memory can't be loaded
        self._was_saved = is_saved(id)

    @classmethod
    def load(cls, id: str, session: Session) -> "Study":
        path = studies_folder() / id / RECORD_FILE
        if not re.fullmatch("[0-9a-f]{12}", id) or not path.exists():
            raise NoStudyError("There is no such study here. It may have been deleted.")
        record = read_record(StudyRecord, path)
        if record.model.architecture == EXPORTED:
            session = replace(session, store=Store(path.parent / RESULTS))
        return cls(id, record, session)

    @property
    def folder(self) -> Path:
        """Where the user's own data on this study live."""
        return studies_folder() / self.id

    @property
    def is_exported(self) -> bool:
        """It came from another machine, with results but without its model and photos."""
        return self.record.model.architecture == EXPORTED

    @property
    def has_model(self) -> bool:
        """Whether another process could load its model."""
        return self.record.model.architecture not in (EXPORTED, IN_MEMORY)

    @property
    def scope(self) -> str:
        record = self.record
        return digest(
            record.fingerprint, record.preprocessing, record.value_range, record.outputs.multi_label
        )

    @cached_property
    def catalogue(self) -> Catalogue:
        if self.is_exported:
            return read_record(Snapshot, self.folder / SNAPSHOT_FILE).catalogue()
        return Catalogue.open(Path(self.record.images))

    def refresh(self) -> None:
        """Forget what was seen of its files, so that the next results are of them as they are now."""
        self.seen = Observations()
        if (path := self.folder / RECORD_FILE).exists():
            before, self.record = self.record, read_record(StudyRecord, path)
            if before.images != self.record.images:
                vars(self).pop("catalogue", None)
        if "catalogue" in vars(self) and not self.catalogue.collection.is_current():
            del self.catalogue

    def remembered(self, name: str, current: Callable[[], str]) -> str:
        """A file's stamp, taken once. An exported study carries them, in place of the files."""
        if name not in self.seen.stamps:
            carried = self.catalogue.stamps
            self.seen.stamps[name] = current() if carried is None else carried.get(name, "")
        return self.seen.stamps[name]

    def photo_stamp(self, file: str) -> str:
        """`stamp(self.path(file))`, but quick for a plain file, since an audit's key has every photo's."""
        folder, _, name = file.rpartition("/")
        if file in self.catalogue.labels:
            if (prefix := self.seen.folders.get(folder)) is None:
                path = self.path(file).parent
                prefix = self.seen.folders[folder] = f"{path}{os.sep}" if is_in_bounds(path) else ""
            if prefix and (found := plain_file_stamp(prefix + name)):
                return found
        return stamp(self.path(file))

    def with_session(self, session: Session) -> "Study":
        """The same study, with what it has loaded, for another session."""
        study = Study(self.id, self.record, session)
        vars(study).update(vars(self), session=session)
        return study

    def relative(self, id: str) -> "Study":
        """Another study, for the same session."""
        return (
            self.relatives[id].with_session(self.session)
            if id in self.relatives
            else Study.load(id, self.session)
        )

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Its folder, which nobody else changes or deletes meanwhile."""
        with folder_lock(self.id):
            if self._was_saved and not is_saved(self.id):
                raise NoStudyError(
                    f"“{self.record.title}” has been deleted, so nothing was saved. "
                    "Restore it on the Studies page, and try again."
                )
            yield self.folder
            self._was_saved = is_saved(self.id)

    def read(self, file: str, empty: Record) -> Record:
        """One of the user's records in its folder, or `empty` if there is none yet."""
        path = self.folder / file
        return shared_record(type(empty), path) if path.exists() else empty

    def edit(self, file: str, empty: Record, change: Callable[[Record], Record]) -> Record:
        """`change` gets the record as it is saved, and no other edit comes in between."""
        with self.writing() as folder:
            return change_record(type(empty), folder / file, lambda saved: change(saved or empty))

    def change(self, change: Callable[[StudyRecord], StudyRecord]) -> None:
        self.record = self.edit(RECORD_FILE, self.record, change)

    def rename(self, title: str, *, replaces: str) -> None:
        """`replaces` is the title as the editor last saw it. A later one is not overwritten."""

        def change(record: StudyRecord) -> StudyRecord:
            if record.title not in (replaces, title):
                raise EditConflictError("Someone else has just renamed the study.")
            return replace(record, title=title)

        if (title := title.strip()) not in ("", replaces):
            self.change(change)

    def start_over(self, change: Callable[[StudyRecord], StudyRecord], why: str) -> NoReturn:
        """For a change that outdates the results, those that the caller holds included."""
        self.change(change)
        self.seen = Observations()
        raise OutOfDateError(f"{why} Try again.")

    def path(self, file: str) -> Path:
        """A photo of the study, or one that was uploaded to compare with it."""
        if self.is_exported:
            raise FieldmarksError(NOT_EXPORTED)
        if re.fullmatch(f"{UPLOADED}[0-9a-f]{{32}}", file):
            return self.folder / "uploads" / file.removeprefix(UPLOADED)
        return self.catalogue.path(file)

    def tensor(self, array: np.ndarray) -> "Tensor":
        """On the model's device, or on the chosen one if the work needs no model."""
        import torch

        from fieldmarks.devices import choose_device

        return torch.tensor(array, device=choose_device(self.session.device))

    def model_input(self, pixels: np.ndarray) -> "Tensor":
        """`Preprocessing.normalise`, on the device: a GPU would wait longer for it than it computes."""
        seen = self.record.preprocessing
        mean, std = (
            self.tensor(np.array(values, np.float32))[:, None, None] for values in (seen.mean, seen.std)
        )
        channels = self.tensor(pixels)[..., : len(mean)].movedim(-1, -3)
        return channels.contiguous().float().div_(255).sub_(mean).div_(std)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets only what it needs to load the rest, once, for itself."""
        where = (self.catalogue.collection.root, self.session.store.folder.parent)
        return _in_worker, (self.id, self.record, self.session.device, *where)


def is_saved(id: str) -> bool:
    return (studies_folder() / id / RECORD_FILE).exists()


def folder_lock(id: str) -> FileLock:
    """It lies beside the study's folder, which may be moved while it is held. A thread may take it twice."""
    return FileLock(studies_folder() / f".{id}.lock", is_singleton=True)


def _in_worker(id: str, record: StudyRecord, device: str, photos: Path, cache: Path) -> Study:
    os.environ["FIELDMARKS_CACHE"] = str(cache)  # a cluster's workers write to the client's store
    study = Study(id, record, Session(device="spread" if device == "auto" else device))
    study.catalogue = Catalogue.unlisted(photos)
    return study


def saved_studies(session: Session) -> tuple[list[Study], list[str]]:
    """The studies, newest first, and why any others can't be opened."""
    studies, problems = [], []
    for path in sorted(studies_folder().glob(f"*/{RECORD_FILE}"), key=lambda path: -path.stat().st_mtime):
        try:
            studies.append(Study.load(path.parent.name, session))
        except FieldmarksError as error:
            problems.append(str(error))
    return studies, problems
