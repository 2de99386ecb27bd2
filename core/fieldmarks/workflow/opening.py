"""Making a study, or finding the one that was made from the same things before."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from filelock import FileLock

from fieldmarks import demo
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import DATASETS, Preprocessing, download_dataset, save_uploads
from fieldmarks.images.files import is_image
from fieldmarks.images.staging import staged
from fieldmarks.models.outputs import Outputs, imagenet_outputs
from fieldmarks.models.spec import DEMO, IN_MEMORY, ModelSpec, is_factory
from fieldmarks.paths import home_folder
from fieldmarks.sharing import require_in_bounds
from fieldmarks.storage.files import digest, file_digest, write_atomically
from fieldmarks.workflow.catalogue import Catalogue
from fieldmarks.workflow.session import QUICK, Progress, Session, task
from fieldmarks.workflow.study import (
    NAMES_FILE,
    RECORD_FILE,
    Study,
    StudyRecord,
    saved_studies,
    studies_folder,
)

if TYPE_CHECKING:
    from torch import nn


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


@dataclass(frozen=True)
class Opened:
    """The study that a setup led to, which spares loading the model to find it again."""

    study: str


@task("Open the study", QUICK)
def open_study(session: Session, setup: Setup) -> Study:
    if setup.dataset:
        setup = replace(setup, images=str(_dataset(session, setup.dataset)))
    spec, images = model_spec(setup), absolute(setup.images)
    require_in_bounds(images)
    asked = digest(
        spec.architecture, spec.weights_digest, images, sorted(setup.preprocessing.items()), setup.class_names
    )
    opened = session.store.get(Opened, asked)
    # Only loading a factory shows whether its code has changed.
    is_current = not (is_factory(spec.architecture) and session.computes)
    if opened and is_current and (studies_folder() / opened.study / RECORD_FILE).exists():
        study = Study.load(opened.study, session)
        if study.record.model.weights != spec.weights:
            study.change(lambda record: replace(record, model=replace(record.model, weights=spec.weights)))
        return study
    Preprocessing(**setup.preprocessing)
    catalogue = Catalogue.open(images)
    session.require_computing()
    session.report(Progress("Loading the model", 0, 1))

    from fieldmarks.models.loading import load_module, with_architecture

    spec = with_architecture(spec)
    study = _saved_study(session, setup, spec, *load_module(spec), catalogue)
    session.store.put(asked, Opened(study.id))
    return study


def study_of_module(session: Session, setup: Setup, module: "nn.Module") -> Study:
    """A study of a module in memory. The dashboard shows its results, but can't compute more."""
    from fieldmarks.models.architectures import configured_preprocessing

    catalogue = Catalogue.open(absolute(setup.images))
    setup = replace(
        setup, title=setup.title or f"{type(module).__name__} on {catalogue.collection.root.name}"
    )
    preprocessing = configured_preprocessing(module)
    return _saved_study(session, setup, ModelSpec(IN_MEMORY), module, preprocessing, catalogue)


def _saved_study(
    session: Session,
    setup: Setup,
    spec: ModelSpec,
    module: "nn.Module",
    preprocessing: Preprocessing,
    catalogue: Catalogue,
) -> Study:
    from fieldmarks.devices import choose_device
    from fieldmarks.models.loading import prepare_classifier, with_model_channels

    preprocessing = with_model_channels(replace(preprocessing, **setup.preprocessing), module)
    network = prepare_classifier(module, preprocessing).to(choose_device(session.device))
    outputs = _outputs(network.nodes[-1].shape[0], setup, spec, list(catalogue.collection.classes))
    images = absolute(setup.images)
    model_name = Path(spec.weights).name if spec.weights else spec.architecture.rpartition("/")[2]
    title = setup.title or f"{model_name} on {images.name}"
    record = StudyRecord(title, spec, str(images), preprocessing, outputs, network.fingerprint)
    # However it was spelled, the same model on the same photos is one study, with one set of notes.
    identity = _identity(record)
    same = (other.id for other in saved_studies(session)[0] if _identity(other.record) == identity)
    study = Study(next(same, identity), record, session)
    study.change(
        lambda saved: replace(
            saved, model=spec, images=record.images, outputs=outputs, fingerprint=record.fingerprint
        )
    )
    if outputs.source == "given":  # for the command that reproduces a report
        write_atomically(study.folder / NAMES_FILE, json.dumps(outputs.names).encode())
    study.catalogue, study.network = catalogue, network
    return study


def _outputs(count: int, setup: Setup, spec: ModelSpec, folders: list[str]) -> Outputs:
    from fieldmarks.models.checkpoints import saved_class_names

    if setup.class_names is not None:
        return Outputs.name(count, given=setup.class_names, published=None, folders=folders)
    if spec.weights and len(saved := saved_class_names(Path(spec.weights))) == count:
        return Outputs(saved, "model")
    # Own weights with as many outputs as there are folders were trained on those folders.
    published = None if spec.weights and count == len(folders) else imagenet_outputs(count)
    return Outputs.name(count, given=None, published=published, folders=folders)


def _identity(record: StudyRecord) -> str:
    spec, outputs = record.model, record.outputs
    weights = record.fingerprint if spec.architecture == IN_MEMORY else spec.weights_digest
    names = outputs.names if outputs.source == "given" else None
    return digest(spec.architecture, weights, record.images, record.preprocessing, names)[:12]


def absolute(path: str | Path) -> Path:
    """A path as people type or paste it: with `~`, or in the quotes that file managers add."""
    return Path(os.path.expanduser(str(path).strip().strip("\"'"))).resolve()  # noqa: PTH111 (never raises)


def model_spec(setup: Setup) -> ModelSpec:
    """Its architecture is empty if the checkpoint's keys are to say."""
    if setup.weights is None:
        if not setup.model:
            raise FieldmarksError("Name a model, such as timm/resnet34.tv_in1k, or give a checkpoint.")
        if Path(setup.model).suffix in (".pt", ".pth", ".ckpt", ".safetensors", ".tar", ".bin"):
            raise FieldmarksError(
                f"{setup.model} looks like a checkpoint. Give it as the weights (--weights)."
            )
        return ModelSpec(setup.model, code_folder=setup.code_folder)
    weights = _checkpoint(setup.weights)
    return ModelSpec(setup.model or "", str(weights), file_digest(weights), setup.code_folder)


def move_images(study: Study, path: str) -> None:
    """Say where the study's photos are now. Their maps are found again by their pixels."""
    images = absolute(path)
    study.catalogue = Catalogue.open(images)
    study.change(lambda record: replace(record, images=str(images)))


def move_weights(study: Study, path: str) -> None:
    weights = _checkpoint(path)
    if file_digest(weights) != study.record.model.weights_digest:
        raise FieldmarksError(f"{weights} holds other weights than this study's. Start a new study with it.")
    study.change(lambda record: replace(record, model=replace(record.model, weights=str(weights))))


def store_uploads(files: Iterable[tuple[str, BinaryIO]]) -> Path:
    """Keep uploaded files among the user's data. Returns the one file, or else the folder."""
    folder = save_uploads(files, home_folder() / "uploads" / os.urandom(6).hex() / "upload")
    first, *others = folder.iterdir()
    return first if first.is_file() and not others and not is_image(first.name) else folder


def _checkpoint(path: str) -> Path:
    weights = absolute(path)
    require_in_bounds(weights)
    if not weights.is_file():
        raise FieldmarksError(f"There is no checkpoint file {weights}. Check the path.")
    return weights


@task("Open the demo", QUICK)
def open_demo(session: Session, retrained: bool = False) -> Study:
    """The drawn birds, with the model that learned a shortcut or the one retrained without it."""
    folder = home_folder() / "demo" / f"version-{demo.VERSION}"
    if not folder.exists():
        session.require_computing()
        session.report(Progress("Drawing the birds", 0, 1))
        _fill_once(folder, demo.write_demo)
    setup = Setup(
        images=str(folder / "images"),
        model=DEMO,
        weights=str(demo.RETRAINED_WEIGHTS if retrained else demo.WEIGHTS),
        class_names=[species.name for species in demo.SPECIES],
        title="Demo birds, retrained" if retrained else "Demo birds",
    )
    study = open_study.__wrapped__(session, setup)  # type: ignore[attr-defined]
    if study.record.annotations is None:
        study.change(lambda record: replace(record, annotations=str(folder / "annotations.json")))
    return study


def _dataset(session: Session, name: str) -> Path:
    folder = home_folder() / "datasets" / name
    if not any(folder.glob("[!.]*")):
        session.require_computing()

    def report(done: int, total: int) -> None:
        session.report(Progress(f"Downloading {DATASETS[name].title} (MB)", done // 10**6, total // 10**6))

    return download_dataset(DATASETS[name], folder, progress=report)


def _fill_once(folder: Path, fill: Any) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if not folder.exists():
            with staged(folder) as stage:
                fill(stage)
