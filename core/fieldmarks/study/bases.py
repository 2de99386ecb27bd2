"""A study's saved bases and the names of their detectors. They are the user's, and are never evicted."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fieldmarks.basis.settings import BasisSettings, Kind
from fieldmarks.errors import EditConflictError, FieldmarksError
from fieldmarks.models.spec import is_factory
from fieldmarks.storage.files import write_atomically
from fieldmarks.storage.records import read_record
from fieldmarks.study.notes import MAX_NAME
from fieldmarks.study.study import Study

if TYPE_CHECKING:
    from fieldmarks.basis.basis import Basis

BASES, RECORD_FILE = "bases", "bases.json"
Losses = dict[str, float]


@dataclass(frozen=True)
class BasisPlan:
    layer: str
    settings: BasisSettings = BasisSettings()  # noqa: RUF009 (frozen)
    source: str | None = None  # annotations, whose validation photos are kept out of learning
    limit: int | None = None


@dataclass(frozen=True)
class Bases:
    """The three bases of one plan, or one that was imported."""

    id: str
    layer: str
    detectors: int
    kinds: list[Kind]
    plan: BasisPlan | None = None
    losses: dict[str, list[Losses]] = field(default_factory=dict)  # by kind, then epoch
    names: dict[str, dict[int, str]] = field(default_factory=dict)  # by kind, then detector
    knows_its_photos: bool = False  # in format 1, the id did not change when a photo was edited
    knows_its_model: bool = False  # of an imported one: its file said that it is this model's

    @property
    def is_of_this_model(self) -> bool:
        """If not, it may be of any model with as many channels."""
        return self.plan is not None or self.knows_its_model


@dataclass(frozen=True)
class BasisId:
    bases: str
    kind: Kind


def saved_bases(study: Study) -> list[Bases]:
    """Newest first."""
    paths = sorted(
        (study.folder / BASES).glob(f"*/{RECORD_FILE}"), key=lambda path: -path.parent.stat().st_mtime
    )
    return [read_record(Bases, path) for path in paths]


def find_bases(study: Study, id: str) -> Bases | None:
    path = study.folder / BASES / id / RECORD_FILE
    return read_record(Bases, path) if path.exists() else None


def save_basis(study: Study, id: str, basis: "Basis") -> None:
    with study.writing():
        write_atomically(basis_file(study, BasisId(id, basis.kind)), basis.to_bytes(), durable=True)


def publish(study: Study, bases: Bases) -> Bases:
    """Write the record last, once its files are there. An existing one keeps its names."""
    return study.edit(f"{BASES}/{bases.id}/{RECORD_FILE}", bases, lambda saved: saved)


def basis_file(study: Study, which: BasisId) -> Path:
    return study.folder / BASES / which.bases / f"{which.kind}.safetensors"


def open_basis(study: Study, which: BasisId) -> "Basis":
    """On the study's device."""
    from fieldmarks.basis.basis import load_basis
    from fieldmarks.devices import choose_device

    return load_basis(basis_file(study, which)).to(choose_device(study.session.device))


def name_detector(
    study: Study, which: BasisId, detector: int, name: str, *, replaces: str | None = None
) -> None:
    """`replaces` is the name as the editor last saw it. If it has changed since, nothing is overwritten."""
    if len(name) > MAX_NAME:
        raise FieldmarksError(f"A name can have {MAX_NAME} characters.")

    def change(bases: Bases) -> Bases:
        if not 0 <= detector < bases.detectors:
            raise FieldmarksError(f"The basis has no detector {detector}.")
        names = bases.names.setdefault(which.kind, {})
        current = names.pop(detector, "")
        if replaces is not None and current not in (replaces, name.strip(), ""):
            raise EditConflictError("Someone else has just named this detector.")
        if name.strip():
            names[detector] = name.strip()
        return bases

    study.edit(f"{BASES}/{which.bases}/{RECORD_FILE}", Bases(which.bases, "", 0, []), change)


def model_marks(study: Study) -> tuple[str, ...]:
    """Each tells the study's model from others: the first in whatever file, the second at whatever size."""
    spec = study.record.model
    is_published = study.has_model and not (spec.weights or is_factory(spec.architecture))
    weights = spec.architecture if is_published else spec.weights_digest
    return (study.record.fingerprint, *filter(None, [weights]))


def export_basis(study: Study, which: BasisId) -> bytes:
    """A safetensors file with the detectors' names, which says what model it is of."""
    from fieldmarks.basis.basis import load_basis

    bases = read_record(Bases, study.folder / BASES / which.bases / RECORD_FILE)
    names = [bases.names.get(which.kind, {}).get(detector, "") for detector in range(bases.detectors)]
    basis = load_basis(basis_file(study, which)).named(layer=bases.layer, names=names)
    return replace(basis, model=model_marks(study) if bases.is_of_this_model else ()).to_bytes()
