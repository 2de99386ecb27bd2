"""What goes into an export: every stored result that still holds, and each that the user wrote on."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fieldmarks import analyses
from fieldmarks.analyses.audit.review import full_review
from fieldmarks.analyses.audit.running import model_audit
from fieldmarks.analyses.bases.exploring import detectors
from fieldmarks.analyses.bases.streams import basis_layers
from fieldmarks.analyses.classes import summarise_classes
from fieldmarks.analyses.concepts import grouped_run
from fieldmarks.analyses.discovery import component_pixels
from fieldmarks.analyses.features import coverage, masks
from fieldmarks.analyses.last_seen import as_last_seen
from fieldmarks.analyses.photos import encoded_picture
from fieldmarks.analyses.predictions import predict_sample
from fieldmarks.analyses.selection import View, noted_view
from fieldmarks.errors import FieldmarksError
from fieldmarks.models.outputs import readable
from fieldmarks.sharing import require_in_bounds
from fieldmarks.study.annotations import annotation_sets
from fieldmarks.study.bases import BasisId, saved_bases
from fieldmarks.study.catalogue import Snapshot
from fieldmarks.study.decisions import saved_decisions
from fieldmarks.study.notes import Note, NoteSettings, saved_notes
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import ANALYSES
from fieldmarks.tasks.session import NotComputedError, OutOfDateError, Session
from fieldmarks.tasks.store import Store, entry_name
from fieldmarks.tasks.task import task

Part = tuple[str, Callable[[], object]]  # its name, and what asks for it


@dataclass(frozen=True)
class Contents:
    snapshot: Snapshot
    notes: list[Note]  # each with its settings, so that the receiver finds its result
    entries: list[str]  # of the store
    missing: list[str]  # in plain words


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


@task("Compute what the export lacks")
def complete_contents(study: Study) -> list[str]:
    """Each part's name. If some can't be had, the others are still computed before the error is raised."""
    parts, failures = list(_promised(study.with_session(replace(study.session, is_exploring=False)))), []
    for _, ask in parts:
        try:
            ask()
        except OutOfDateError:
            raise
        except FieldmarksError as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return [name for name, _ in parts]


def stored_contents(study: Study) -> Contents:
    """It computes nothing that needs the model."""
    store = _NotingStore(study.session.store)
    study = study.with_session(Session(computes=False, store=store))
    if not (in_reach := has_photos(study)):
        study = as_last_seen(study)
    stamps, catalogue = dict(study.seen.stamps), study.catalogue
    missing = [name for name, ask in _promised(study) if not _succeeds(ask)]
    shown = _ask_for_everything(study)
    picture = encoded_picture if in_reach else encoded_picture.stored
    pictured = {file for file in shown if _succeeds(partial(picture, study, file))}
    if not in_reach and (blank := len(shown - pictured)):
        missing.append(f"the pictures of {blank:,} of the {len(shown):,} photos that its pages show")
    for source in annotation_sets(study):
        with suppress(FieldmarksError):
            for file in pictured.intersection(coverage(study, source).files):
                _succeeds(partial(masks if in_reach else masks.stored, study, source, file))
    stamps = {**(catalogue.stamps or {}), **study.seen.stamps, **({} if in_reach else stamps)}
    return Contents(
        Snapshot(catalogue.collection.layout, catalogue.collection.photos, stamps),
        [_with_settings(study, note) for note in saved_notes(study)],
        sorted(store.used),
        list(dict.fromkeys(missing)),
    )


def has_photos(study: Study) -> bool:
    """Whether they can be listed. What a server may not read, it may not export from its store either."""
    if not study.is_exported:
        require_in_bounds(Path(study.record.images))
    return _succeeds(lambda: study.catalogue)


def _promised(study: Study) -> Iterator[Part]:
    """What an export must hold, whatever the store has lost."""
    yield "the classes' accuracy", partial(predict_sample, study)
    for view in dict.fromkeys(noted_view(study, note) for note in saved_notes(study)):
        name = f"the concepts of {readable(view[0].label)} that have names or notes"
        yield name, partial(_concepts, study, view)
    if saved_decisions(study) or _succeeds(partial(model_audit.stored, study)):
        yield "the audit", partial(full_review, study)
    for bases in saved_bases(study):
        for kind in (kind for kind in bases.kinds if bases.names.get(kind)):
            yield f"the named detectors of {bases.layer}", partial(_detectors, study, BasisId(bases.id, kind))


def _concepts(study: Study, view: View) -> list[object]:
    run = grouped_run(study, *view).run
    return [component_pixels(study, run, file).shape for file in run.files]


def _detectors(study: Study, which: BasisId) -> object:
    return basis_layers(study), detectors(study, which)


def _with_settings(study: Study, note: Note) -> Note:
    selection, grouping = noted_view(study, note)
    return replace(note, settings=NoteSettings(selection.limit, selection.split, selection.recipe, grouping))


def _succeeds(ask: Callable[[], object]) -> bool:
    with suppress(NotComputedError, FieldmarksError):
        return ask() is not None
    return False


def _ask_for_everything(study: Study) -> set[str]:
    """Repeat each stored call, so that the store notes those that still hold. Returns the photos shown."""
    for module in pkgutil.walk_packages(analyses.__path__, f"{analyses.__name__}."):
        importlib.import_module(module.name)
    summaries = summarise_classes(study).values()
    shown = {file for summary in summaries for file in (summary.files[0], *summary.misclassified)}
    for analysis in (analysis for analysis in ANALYSES.values() if analysis.exported):
        for arguments in analysis.stored_calls(study):
            with suppress(NotComputedError, FieldmarksError):
                if (result := analysis.stored(study, **arguments)) is not None and analysis.shows:
                    shown.update(analysis.shows(study, result))
    return shown
