"""Deleted studies, which stay among the user's data so that they can be restored."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.paths import home_folder
from fieldmarks.storage.records import read_record
from fieldmarks.study.annotations import follow_folder
from fieldmarks.study.record import RECORD_FILE, StudyRecord, studies_folder
from fieldmarks.study.study import Study, folder_lock, is_saved
from fieldmarks.tasks import queue
from fieldmarks.tasks.session import Session


@dataclass(frozen=True)
class Deleted:
    folder: Path
    title: str
    time: datetime

    @property
    def id(self) -> str:
        return self.folder.name


def delete_study(id: str) -> None:
    with folder_lock(id):
        _to_trash(id)
    for job in queue.all_jobs():
        if job.request.study == id:
            queue.cancel(job.id)


def clear_remains(id: str) -> None:
    """Work that ended after a study was deleted may have left a folder without a record in its place."""
    with folder_lock(id):
        if not is_saved(id):
            _to_trash(id)


def deleted_studies() -> list[Deleted]:
    """The latest first."""
    found = []
    for path in _trash().glob(f"*/*/{RECORD_FILE}"):
        with suppress(FieldmarksError, OSError):
            time = datetime.fromtimestamp(path.parents[1].stat().st_mtime).astimezone()
            found.append(Deleted(path.parent, read_record(StudyRecord, path).title, time))
    return sorted(found, key=lambda one: one.time, reverse=True)


def restore_study(deleted: Deleted, session: Session) -> Study:
    """If the same model and photos have been opened again since, it comes back beside that study."""
    with folder_lock(deleted.id):
        if not deleted.folder.exists():  # someone else has just restored it
            return Study.load(deleted.id, session)
        clear_remains(deleted.id)
        id = os.urandom(6).hex() if is_saved(deleted.id) else deleted.id
        deleted.folder.rename(studies_folder() / id)
    study = Study.load(id, session)
    if id != deleted.id:
        study.change(lambda record: replace(record, title=f"{record.title} (restored)"))
        follow_folder(study, studies_folder() / deleted.id)
    return study


def _to_trash(id: str) -> None:
    if (folder := studies_folder() / id).exists():
        (place := _trash() / os.urandom(4).hex()).mkdir(parents=True)
        folder.rename(place / id)


def _trash() -> Path:
    return home_folder() / "trash"
