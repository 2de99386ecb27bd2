"""A study's photos with their classes and splits, in a seeded order."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Collection, Photo, open_collection
from fieldmarks.images.collection import SPLITS
from fieldmarks.images.sources import split_rule
from fieldmarks.sharing import require_in_bounds
from fieldmarks.storage.files import digest

UNSPLIT = "other"
# Those that a model is least likely to have been trained on come first.
SPLIT_NAMES = {"test": "test", "val": "validation", UNSPLIT: "other", "train": "training"}


class Catalogue:
    def __init__(self, collection: Collection, stamps: dict[str, str] | None = None) -> None:
        """`stamps` stand in for the files of an exported study."""
        self.collection, self.stamps = collection, stamps

    @classmethod
    def open(cls, source: Path) -> "Catalogue":
        require_in_bounds(source)
        if not (place := split_rule(source)[0]).exists():
            raise MissingImagesError(
                f"There is nothing at {place}. Check the path, or whether the photos have moved."
            )
        return cls(open_collection(source))

    @classmethod
    def unlisted(cls, root: Path) -> "Catalogue":
        """For a process that is told which files to work on."""
        return cls(Collection(root, "", []))

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        """File → its classes, in an order that other photos coming and going don't disturb."""
        labels: dict[str, list[str]] = {}
        for photo in sorted(self.collection.photos, key=lambda photo: _rank(photo.file)):
            labels.setdefault(photo.file, []).extend(() if photo.label is None else (photo.label,))
        return labels

    @cached_property
    def classes(self) -> dict[str, list[str]]:
        """Class → its files in the seeded order, so that a sample is the first few."""
        classes: dict[str, list[str]] = {label: [] for label in self.collection.classes}
        for file, labels in self.labels.items():
            for label in labels:
                classes[label].append(file)
        return classes

    @property
    def has_several_labels(self) -> bool:
        """Whether any photo has."""
        return len(self.collection.photos) > len(self.labels)

    @cached_property
    def split_of(self) -> dict[str, str]:
        return {photo.file: photo.split or UNSPLIT for photo in self.collection.photos}

    @cached_property
    def splits(self) -> list[str]:
        """In the order of `SPLIT_NAMES`. Empty if no photo has one."""
        found = set(self.split_of.values())
        return [] if found <= {UNSPLIT} else [split for split in SPLIT_NAMES if split in found]

    def find_split(self, name: str | None) -> str | None:
        if name is not None and (name := SPLITS.get(name.lower(), name.lower())) not in self.splits:
            known = f"They have {', '.join(self.splits)}." if self.splits else "They have no splits."
            raise FieldmarksError(f"The photos have no split {name!r}. {known}")
        return name

    def in_split(self, files: list[str], split: str | None) -> list[str]:
        return files if split is None else [file for file in files if self.split_of[file] == split]

    def path(self, file: str) -> Path:
        if self.labels and file not in self.labels:
            raise FieldmarksError(f"The study has no photo {file}.")
        return self.collection.path(file)

    @cached_property
    def listing_key(self) -> str:
        return digest(list(self.labels))


@dataclass(frozen=True)
class Snapshot:
    """A catalogue as it stood, for a study that travels without its photos."""

    layout: str
    photos: list[Photo]
    stamps: dict[str, str]

    def catalogue(self) -> Catalogue:
        return Catalogue(Collection(Path(), self.layout, self.photos), self.stamps)


class MissingImagesError(FieldmarksError):
    """The study's folder is gone."""


def _rank(file: str) -> bytes:
    # By the name alone, so that the sample is the same whichever folder above it was opened.
    return hashlib.blake2b(file.rpartition("/")[2].encode(errors="replace"), digest_size=8).digest()
