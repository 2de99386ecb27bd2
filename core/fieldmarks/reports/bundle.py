"""A study as one file that opens elsewhere, without the model or the photos."""

import hashlib
import re
import shutil
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any, BinaryIO

from fieldmarks.concepts.recipe import Grouping, grouping_for
from fieldmarks.errors import FieldmarksError
from fieldmarks.images.staging import staged
from fieldmarks.models.spec import EXPORTED, ModelSpec
from fieldmarks.storage.records import change_record, encode_record, read_record
from fieldmarks.storage.store import RESULTS, Store, entry_name
from fieldmarks.workflow import scoring
from fieldmarks.workflow.bases import exploring
from fieldmarks.workflow.bases.labelling import label_bases
from fieldmarks.workflow.bases.library import BasisId, saved_bases
from fieldmarks.workflow.bases.streams import basis_layers
from fieldmarks.workflow.catalogue import Snapshot
from fieldmarks.workflow.checking import check_study
from fieldmarks.workflow.comparing import contrast
from fieldmarks.workflow.concepts import findings, layout
from fieldmarks.workflow.discovery import Run, component_pixels, image_maps, stored_run
from fieldmarks.workflow.evidence import shortcuts
from fieldmarks.workflow.features import coverage, masks
from fieldmarks.workflow.photos import picture
from fieldmarks.workflow.session import NotComputedError, Session
from fieldmarks.workflow.study import RECORD_FILE, SNAPSHOT_FILE, Study, StudyRecord, studies_folder
from fieldmarks.workflow.survey import summarise_classes

PHOTOS_WITH_MAPS = 300  # the neurons' maps are nine tenths of the size
MAX_BYTES, MAX_MEMBERS = 20 * 10**9, 1_000_000
_USER_DATA = r"(notes|outlines)\.json|bases/[0-9a-f]{12}/(bases\.json|(natural|uibe|uibe\+ccl)\.safetensors)"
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

    def put(self, key: str, result: Any) -> None:
        super().put(key, result)
        self.used.add(entry_name(type(result), key))


def export_study(study: Study, file: BinaryIO) -> None:
    """Everything that the pages can show of it now: results, pictures, names, notes and bases."""
    store = _NotingStore(study.session.store)
    _browse(study.with_session(Session(computes=False, store=store)))
    catalogue = study.catalogue
    snapshot = Snapshot(catalogue.collection.layout, catalogue.collection.photos, catalogue.stamps)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(RECORD_FILE, encode_record(replace(study.record, model=ModelSpec(EXPORTED))))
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
                record = replace(read_record(StudyRecord, stage / RECORD_FILE), model=ModelSpec(EXPORTED))
                change_record(StudyRecord, stage / RECORD_FILE, lambda _: record)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, FileNotFoundError) as error:
            raise FieldmarksError("The file is damaged, or is not an exported study.") from error
    return Study.load(folder.name, session)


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


def _try(function: Any, *arguments: Any) -> Any:
    with suppress(NotComputedError, FieldmarksError):
        return function(*arguments)


def _browse(study: Study) -> None:
    """Ask for all that the pages would, so that the store notes it."""
    summaries, source = summarise_classes(study), study.record.annotations
    runs = [run for label in summaries if (run := stored_run(study, label))]
    shown = {file for summary in summaries.values() for file in (summary.files[0], *summary.misclassified)}
    _try(check_study, study)
    photos = [(run, file) for run in runs for file in run.files]
    for number, (run, file) in enumerate(photos):
        shown.add(file)
        _try(component_pixels, study, run, file)
        if number < PHOTOS_WITH_MAPS:
            _try(image_maps, study, run.selection, file)
    for run in runs:
        shown |= _browse_class(study, run, grouping_for(run.selection.recipe))
    for first, second in permutations(runs, 2):
        _try(
            contrast,
            study,
            first.selection,
            second.selection,
            *(grouping_for(run.selection.recipe) for run in (first, second)),
        )
    shown |= _browse_bases(study, runs)
    annotated = set(found.files) if source and (found := _try(coverage, study, source)) else set()
    for file in shown:
        _try(picture, study, file)
        if file in annotated:
            _try(masks, study, source, file)


def _browse_class(study: Study, run: Run, grouping: Grouping) -> set[str]:
    source = study.record.annotations
    layout(study, findings(study, run.selection, grouping))
    for score in (
        (scoring.score_components, scoring.score_maps, scoring.score_cams, scoring.sweep) if source else ()
    ):
        _try(score, study, run.selection, source)
    found = _try(shortcuts, study, run.selection, grouping, source)
    presences = [
        presence for evidence in (found.ranking if found else []) for presence in evidence.elsewhere.values()
    ]
    return {sighting.file for presence in presences for sighting in presence.sightings}


def _browse_bases(study: Study, runs: list[Run]) -> set[str]:
    shown: set[str] = set()
    _try(basis_layers, study)
    for bases in saved_bases(study):
        if study.record.annotations:
            _try(label_bases, study, bases.id, study.record.annotations)
        for which in (BasisId(bases.id, kind) for kind in bases.kinds):
            if found := _try(exploring.detectors, study, which):
                for detector in range(bases.detectors):
                    shown |= set(found.regions(detector))
                    _try(exploring.effect_among, study, which, found, detector)
            for run in runs:
                _try(
                    exploring.concept_detectors,
                    study,
                    which,
                    run.selection,
                    grouping_for(run.selection.recipe),
                )
                _try(
                    exploring.logit_detectors,
                    study,
                    which,
                    run.files[: exploring.LINKED_PHOTOS],
                    run.selection.target,
                )
    return shown
