"""Writing and reading the `.fieldmarks` file."""

import hashlib
import importlib
import pkgutil
import re
import shutil
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from fieldmarks import analyses
from fieldmarks.analyses.classes import summarise_classes
from fieldmarks.analyses.features import coverage, masks
from fieldmarks.analyses.photos import picture
from fieldmarks.errors import FieldmarksError
from fieldmarks.exports.format_1 import migrated
from fieldmarks.images.staging import staged
from fieldmarks.models.spec import EXPORTED, ModelSpec
from fieldmarks.storage.records import change_record, encode_record, read_record
from fieldmarks.study.catalogue import Snapshot
from fieldmarks.study.record import RECORD_FILE, SNAPSHOT_FILE, StudyRecord, studies_folder
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import ANALYSES
from fieldmarks.tasks.session import NotComputedError, Session
from fieldmarks.tasks.store import RESULTS, Store, entry_name

MAX_BYTES, MAX_MEMBERS = 20 * 10**9, 1_000_000
_USER_DATA = (
    r"(notes|outlines|words|decisions)\.json"
    r"|bases/[0-9a-f]{12}/(bases\.json|(natural|uibe|uibe\+ccl)\.safetensors)"
)
_MEMBER = re.compile(
    rf"(study|photos)\.json|{_USER_DATA}|{RESULTS}/\d+/\w+/[0-9a-f]{{2}}/[0-9a-f]{{32}}", re.ASCII
)


class _NotingStore(Store):
    """Remembers which entries were used."""

    def __init__(self, like: Store) -> None:
        vars(self).update(vars(like))
        self.used: set[str] = set()

    def read(self, name: str) -> bytes:
        content = super().read(name)
        self.used.add(name)
        return content

    def put(self, key: str, result: Any, origin: bytes = b"") -> None:
        super().put(key, result, origin)
        self.used.add(entry_name(type(result), key))


def export_study(study: Study, file: BinaryIO) -> None:
    """Everything that the pages can show of it now: results, pictures, names, notes and bases."""
    store = _NotingStore(study.session.store)
    _ask_for_everything(study.with_session(Session(computes=False, store=store)))
    catalogue = study.catalogue
    snapshot = Snapshot(
        catalogue.collection.layout,
        catalogue.collection.photos,
        {**(catalogue.stamps or {}), **study.seen.stamps},
    )
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(
            RECORD_FILE,
            encode_record(replace(study.record, model=ModelSpec(EXPORTED), model_files={}, origin=None)),
        )
        archive.writestr(SNAPSHOT_FILE, encode_record(snapshot), zipfile.ZIP_DEFLATED)
        for path in study.folder.rglob("*"):
            if re.fullmatch(_USER_DATA, name := path.relative_to(study.folder).as_posix()):
                archive.write(path, name)
        for name in sorted(store.used):
            with suppress(FileNotFoundError):  # evicted meanwhile
                archive.write(store.folder / name, f"{RESULTS}/{name}")


def import_study(session: Session, file: BinaryIO) -> Study:
    """Whatever the file says, the study gets no model, so that it can run no code."""
    folder = studies_folder() / hashlib.file_digest(file, "sha256").hexdigest()[:12]  # type: ignore[call-overload]
    if not folder.exists():
        try:
            with zipfile.ZipFile(file) as archive, staged(folder) as stage:
                _unpack(archive, stage)
                read_record(Snapshot, stage / SNAPSHOT_FILE)
                record = replace(
                    read_record(StudyRecord, stage / RECORD_FILE), model=ModelSpec(EXPORTED), origin=None
                )
                change_record(StudyRecord, stage / RECORD_FILE, lambda _: record)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, FileNotFoundError) as error:
            raise FieldmarksError("The file is damaged, or is not an exported study.") from error
    return migrated(Study.load(folder.name, session))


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


def _ask_for_everything(study: Study) -> None:
    """Repeat each call whose result is stored, so that the store notes those that still hold."""
    for module in pkgutil.walk_packages(analyses.__path__, f"{analyses.__name__}."):
        importlib.import_module(module.name)
    summaries, source = summarise_classes(study).values(), study.record.annotations
    shown = {file for summary in summaries for file in (summary.files[0], *summary.misclassified)}
    for analysis in (analysis for analysis in ANALYSES.values() if analysis.exported):
        for arguments in analysis.stored_calls(study):
            with suppress(NotComputedError, FieldmarksError):
                if (result := analysis.stored(study, **arguments)) is not None and analysis.shows:
                    shown.update(analysis.shows(study, result))
    annotated: set[str] = set()
    with suppress(FieldmarksError):
        annotated.update(coverage(study, source).files if source else ())
    for file in shown:
        with suppress(FieldmarksError):
            picture(study, file)
            if source and file in annotated:
                masks(study, source, file)
