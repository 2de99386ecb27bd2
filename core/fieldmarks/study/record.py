"""What is saved about a study: its model, its photos and their settings."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from fieldmarks.images import Preprocessing
from fieldmarks.images.depth import ValueRange
from fieldmarks.models.outputs import Outputs
from fieldmarks.models.spec import ModelSpec
from fieldmarks.paths import home_folder

RECORD_FILE = "study.json"
NAMES_FILE = "class-names.json"
SNAPSHOT_FILE = "photos.json"


@dataclass(frozen=True)
class Origin:
    """Of a repaired model."""

    study: str
    findings: list[str]
    checkpoint: str


@dataclass(frozen=True)
class StudyRecord:
    title: str
    model: ModelSpec
    images: str
    preprocessing: Preprocessing
    outputs: Outputs
    fingerprint: str  # of the model's weights and steps; the store's keys build on it
    targets: dict[str, int] = field(default_factory=dict)  # the outputs that the user chose for classes
    annotations: str | None = None
    created: datetime = field(default_factory=lambda: datetime.now().astimezone())
    model_files: dict[str, str] = field(default_factory=dict)  # those that a factory read, with their stamps
    photos_range: ValueRange | None = None  # that holds its photos of more than 8 bits
    opened_as: int = 1  # the format under whose rules its model was last recognised
    origin: Origin | None = None

    @property
    def value_range(self) -> ValueRange | None:
        return self.preprocessing.value_range or self.photos_range


def studies_folder() -> Path:
    return home_folder() / "studies"
