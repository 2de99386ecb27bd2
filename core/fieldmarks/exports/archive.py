"""Writing and reading the `.fieldmarks` file."""

import hashlib
import logging
import re
import shutil
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from fieldmarks.errors import FieldmarksError
from fieldmarks.exports.contents import Contents, complete_contents, stored_contents
from fieldmarks.exports.format_1 import migrated
from fieldmarks.images.staging import staged
from fieldmarks.models.spec import EXPORTED, ModelSpec
from fieldmarks.storage.records import DamagedRecordError, change_record, encode_record, read_record
from fieldmarks.study.catalogue import Snapshot
from fieldmarks.study.notes import NOTES_FILE, Notebook
from fieldmarks.study.record import RECORD_FILE, SNAPSHOT_FILE, StudyRecord, studies_folder
from fieldmarks.study.study import Study, folder_lock, is_saved
from fieldmarks.study.trash import clear_remains
from fieldmarks.tasks.session import OutOfDateError, Session
from fieldmarks.tasks.store import RESULTS

MAX_BYTES, MAX_MEMBERS = 20 * 10**9, 1_000_000
_USER_DATA = (
    r"(outlines|words|decisions|annotation-sets)\.json"
    r"|bases/[0-9a-f]{12}/(bases\.json|(natural|uibe|uibe\+ccl)\.safetensors)"
)
_MEMBER = re.compile(
    rf"(study|photos|notes)\.json|{_USER_DATA}|{RESULTS}/\d+/\w+/[0-9a-f]{{2}}/[0-9a-f]{{32}}", re.ASCII
)
log = logging.getLogger(__name__)


def export_study(study: Study, file: BinaryIO) -> list[str]:
    """All that the pages can show of it: results, pictures, names, notes and bases.

    Results that the user has written on are computed again if need be. Returns and logs what it lacks.
    """
    cause = ""
    try:
        complete_contents(study)
    except OutOfDateError:
        raise
    except FieldmarksError as error:
        cause = str(error)
    write_export(study, contents := stored_contents(study), file)
    if contents.missing:
        log.warning("The export lacks %s. %s", "; ".join(contents.missing), cause)
    return contents.missing


def write_export(study: Study, contents: Contents, file: BinaryIO) -> None:
    record = replace(study.record, model=ModelSpec(EXPORTED), model_files={}, origin=None)
    records = {RECORD_FILE: record, SNAPSHOT_FILE: contents.snapshot, NOTES_FILE: Notebook(contents.notes)}
    with zipfile.ZipFile(file, "w") as archive:
        for name, one in records.items():
            archive.writestr(name, encode_record(one), zipfile.ZIP_DEFLATED)
        for path in study.folder.rglob("*"):
            if re.fullmatch(_USER_DATA, name := path.relative_to(study.folder).as_posix()):
                archive.write(path, name)
        try:
            for name in contents.entries:
                archive.write(study.session.store.folder / name, f"{RESULTS}/{name}")
        except FileNotFoundError as error:
            raise FieldmarksError("The store was freed during the export. Export the study again.") from error


def import_study(session: Session, file: BinaryIO) -> Study:
    """Whatever the file says, the study gets no model, so that it can run no code."""
    folder = studies_folder() / hashlib.file_digest(file, "sha256").hexdigest()[:12]  # type: ignore[call-overload]
    with folder_lock(folder.name):
        if not is_saved(folder.name):
            clear_remains(folder.name)
            _install(file, folder)
    return migrated(Study.load(folder.name, session))


def _install(file: BinaryIO, folder: Path) -> None:
    try:
        with zipfile.ZipFile(file) as archive, staged(folder) as stage:
            _unpack(archive, stage)
            read_record(Snapshot, stage / SNAPSHOT_FILE)
            record = replace(
                read_record(StudyRecord, stage / RECORD_FILE), model=ModelSpec(EXPORTED), origin=None
            )
            change_record(StudyRecord, stage / RECORD_FILE, lambda _: record)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        FileNotFoundError,
        DamagedRecordError,
    ) as error:
        raise FieldmarksError("The file is damaged, or is not an exported study.") from error


def _unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    members = [member for member in archive.infolist() if _MEMBER.fullmatch(member.filename)]
    if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_BYTES:
        raise FieldmarksError(
            f"The study is over the limit of {MAX_BYTES // 10**9} GB or {MAX_MEMBERS:,} entries."
        )
    for member in members:
        (path := folder / member.filename).parent.mkdir(parents=True, exist_ok=True)
        with archive.open(member) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
