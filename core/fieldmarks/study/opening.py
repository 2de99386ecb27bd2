"""Making a study, or finding the one that was made from the same things before."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fieldmarks.images import Preprocessing
from fieldmarks.images.depth import common_range
from fieldmarks.models.spec import ModelSpec, is_factory
from fieldmarks.models.statements import config_files
from fieldmarks.storage.files import digest, file_digest, write_atomically
from fieldmarks.study.catalogue import Catalogue
from fieldmarks.study.downloads import downloaded
from fieldmarks.study.drafting import draft_study
from fieldmarks.study.locations import absolute
from fieldmarks.study.record import NAMES_FILE, RECORD_FILE, StudyRecord, studies_folder
from fieldmarks.study.remarks import remarks
from fieldmarks.study.setup import Setup
from fieldmarks.study.study import Study
from fieldmarks.tasks.session import QUICK, Progress, Session
from fieldmarks.tasks.task import task

if TYPE_CHECKING:
    from torch import nn

    from fieldmarks.models.loading import LoadedModule


@dataclass(frozen=True)
class Opened:
    """The study that a setup led to, which spares loading the model to find it again."""

    study: str


@task("Open the study", QUICK)
def open_study(session: Session, setup: Setup) -> Study:
    setup, spec, catalogue = located(session, setup)
    asked = _all_that_decides(setup, spec, catalogue)
    opened = session.store.get(Opened, asked)
    # Only loading a factory shows which code its name stands for now.
    is_current = not (is_factory(spec.architecture) and session.computes)
    if opened and is_current and (studies_folder() / opened.study / RECORD_FILE).exists():
        study = Study.load(opened.study, session)
        if study.record.images == str(absolute(setup.images)):
            study.catalogue = catalogue
        if study.record.model.weights != spec.weights:
            study.change(lambda record: replace(record, model=replace(record.model, weights=spec.weights)))
    else:
        study = _saved(draft_study(session, setup, loaded_module(session, setup, spec), catalogue))
        session.store.put(asked, Opened(study.id))
    return _with_remarks(study)


def located(session: Session, setup: Setup) -> tuple[Setup, ModelSpec, Catalogue]:
    """All that can be found, or found wrong, without loading the model."""
    if setup.dataset:
        setup = replace(setup, images=str(downloaded(session, setup.dataset)))
    spec = setup.spec()
    Preprocessing(**setup.preprocessing)
    return setup, spec, Catalogue.open(absolute(setup.images))


def loaded_module(session: Session, setup: Setup, spec: ModelSpec) -> "LoadedModule":
    session.require_computing()
    session.report(Progress("Loading the model", 0, 1))

    from fieldmarks.models.loading import load_module

    return load_module(spec, setup.preprocessing.get("size"))


def study_of_module(session: Session, setup: Setup, module: "nn.Module") -> Study:
    """A study of a module as it is now. The dashboard shows its results, but can't compute more."""
    from fieldmarks.models.loading import copied_module

    catalogue = Catalogue.open(absolute(setup.images))
    title = setup.title or f"{type(module).__name__} on {catalogue.collection.root.name}"
    loaded = copied_module(module, setup.spec(in_memory=True))
    return _with_remarks(_saved(draft_study(session, replace(setup, title=title), loaded, catalogue)))


def _with_remarks(study: Study) -> Study:
    for remark in remarks(study) if study.session.computes else ():
        study.session.report(Progress(remark, 0, 1, is_news=True))
    return study


def _all_that_decides(setup: Setup, spec: ModelSpec, catalogue: Catalogue) -> str:
    configs = [file_digest(path) for path in config_files(Path(spec.weights))] if spec.weights else []
    photos = (absolute(setup.images), list(catalogue.classes), catalogue.has_several_labels)
    table = catalogue.collection.table
    return digest(
        replace(spec, weights=None),
        configs,
        photos,
        table and table.order,
        sorted(setup.preprocessing.items()),
        setup.class_names,
    )


def _saved(study: Study) -> Study:
    record = study.record
    study.change(lambda saved: _with_users_choices(record, saved))
    if record.outputs.source == "given":  # for the command that reproduces a report
        write_atomically(study.folder / NAMES_FILE, json.dumps(record.outputs.names).encode())
    return study


def _with_users_choices(new: StudyRecord, saved: StudyRecord) -> StudyRecord:
    outputs, count = new.outputs, len(new.outputs.names)
    were_classes = saved.outputs.source in ("folders", "classes") and len(saved.outputs.names) == count
    if outputs.source == "none" and were_classes:
        outputs = replace(saved.outputs, multi_label=outputs.multi_label)  # a class was added or taken away
    ranges = list(filter(None, (new.photos_range, saved.photos_range)))
    return replace(
        new,
        title=saved.title,
        outputs=outputs,
        targets={label: output for label, output in saved.targets.items() if output < count},
        annotations=saved.annotations,
        created=saved.created,
        origin=saved.origin,
        photos_range=common_range(ranges) if ranges else None,
    )
