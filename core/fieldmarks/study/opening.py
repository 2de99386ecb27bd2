"""Making a study, or finding the one that was made from the same things before."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Preprocessing
from fieldmarks.images.depth import common_range
from fieldmarks.models.outputs import Outputs
from fieldmarks.models.spec import IN_MEMORY, ModelSpec, is_factory
from fieldmarks.models.statements import config_files
from fieldmarks.storage.files import digest, file_digest, write_atomically
from fieldmarks.storage.records import FORMAT
from fieldmarks.study.catalogue import Catalogue
from fieldmarks.study.downloads import downloaded
from fieldmarks.study.identity import study_id
from fieldmarks.study.locations import absolute, checkpoint_path, weights_digest
from fieldmarks.study.model import Model
from fieldmarks.study.outputs import read_outputs
from fieldmarks.study.photos import sampled_range
from fieldmarks.study.record import NAMES_FILE, RECORD_FILE, StudyRecord, studies_folder
from fieldmarks.study.study import Study
from fieldmarks.tasks.session import QUICK, Progress, Session
from fieldmarks.tasks.task import task

if TYPE_CHECKING:
    from torch import nn

    from fieldmarks.models.loading import LoadedModule


@dataclass(frozen=True)
class Setup:
    """What the user asks for. Whatever is left out comes from the model or the checkpoint."""

    images: str = ""
    model: str | None = None
    weights: str | None = None
    preprocessing: dict[str, Any] = field(default_factory=dict)
    class_names: list[str] | None = None
    title: str | None = None
    code_folder: str | None = None
    dataset: str | None = None  # one of `DATASETS`, to download in place of `images`
    output: str | None = None  # which of the things that the model returns
    multi_label: bool | None = None

    def spec(self, *, in_memory: bool = False) -> ModelSpec:
        """Its architecture is empty if the checkpoint is to say."""
        spec = ModelSpec(self.model or "", None, None, self.code_folder, self.output, self.multi_label)
        if in_memory:
            return replace(spec, architecture=IN_MEMORY)
        if self.weights is None and self.model and Path(self.model, "config.json").expanduser().is_file():
            return replace(self, model=None, weights=self.model).spec()
        if self.weights is not None:
            weights = checkpoint_path(self.weights)
            return replace(spec, weights=str(weights), weights_digest=weights_digest(weights))
        if not self.model:
            raise FieldmarksError("Name a model, such as timm/resnet34.tv_in1k, or give a checkpoint.")
        if Path(self.model).suffix in (".pt", ".pth", ".ckpt", ".safetensors", ".tar", ".bin"):
            raise FieldmarksError(
                f"{self.model} looks like a checkpoint. Give it as the weights (--weights)."
            )
        return spec


@dataclass(frozen=True)
class Opened:
    """The study that a setup led to, which spares loading the model to find it again."""

    study: str


@task("Open the study", QUICK)
def open_study(session: Session, setup: Setup) -> Study:
    if setup.dataset:
        setup = replace(setup, images=str(downloaded(session, setup.dataset)))
    spec = setup.spec()
    Preprocessing(**setup.preprocessing)
    catalogue = Catalogue.open(absolute(setup.images))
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
        return study
    session.require_computing()
    session.report(Progress("Loading the model", 0, 1))

    from fieldmarks.models.loading import load_module

    study = _saved_study(session, setup, load_module(spec, setup.preprocessing.get("size")), catalogue)
    session.store.put(asked, Opened(study.id))
    return study


def study_of_module(session: Session, setup: Setup, module: "nn.Module") -> Study:
    """A study of a module as it is now. The dashboard shows its results, but can't compute more."""
    from fieldmarks.models.loading import copied_module

    catalogue = Catalogue.open(absolute(setup.images))
    title = setup.title or f"{type(module).__name__} on {catalogue.collection.root.name}"
    loaded = copied_module(module, setup.spec(in_memory=True))
    return _saved_study(session, replace(setup, title=title), loaded, catalogue)


def _all_that_decides(setup: Setup, spec: ModelSpec, catalogue: Catalogue) -> str:
    configs = [file_digest(path) for path in config_files(Path(spec.weights))] if spec.weights else []
    photos = (absolute(setup.images), list(catalogue.classes), catalogue.has_several_labels)
    return digest(
        replace(spec, weights=None), configs, photos, sorted(setup.preprocessing.items()), setup.class_names
    )


def _saved_study(session: Session, setup: Setup, loaded: "LoadedModule", catalogue: Catalogue) -> Study:
    spec, images, names = loaded.spec, absolute(setup.images), setup.class_names
    preprocessing = loaded.preprocessing(setup.preprocessing)
    classifier = loaded.classifier(
        preprocessing, device=session.device, classes=len(names or catalogue.classes)
    )
    model_name = Path(spec.weights).name if spec.weights else spec.architecture.rpartition("/")[2]
    record = StudyRecord(
        setup.title or f"{model_name} on {images.name}",
        spec,
        str(images),
        preprocessing,
        Outputs(names, "given") if names is not None else Outputs([], "none"),
        classifier.fingerprint,
        model_files=loaded.files,
        photos_range=sampled_range(catalogue),
        opened_as=FORMAT,
    )
    model = Model(loaded, classifier)
    id = study_id(session, record, model, named=setup.model is not None, given=setup.preprocessing)
    study = Study(id, record, session)
    study.catalogue, study.model = catalogue, model
    record = replace(record, outputs=read_outputs(study, loaded, classifier, given=names))
    study.change(lambda saved: _with_users_choices(record, saved))
    if record.outputs.source == "given":  # for the command that reproduces a report
        write_atomically(study.folder / NAMES_FILE, json.dumps(record.outputs.names).encode())
    return study


def _with_users_choices(new: StudyRecord, saved: StudyRecord) -> StudyRecord:
    outputs, count = new.outputs, len(new.outputs.names)
    if (outputs.source, saved.outputs.source, len(saved.outputs.names)) == ("none", "folders", count):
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
