"""A study's photos, in a seeded order, each with a stamp that changes when its file does."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Collection, Photo, open_collection
from fieldmarks.sharing import require_in_bounds
from fieldmarks.storage.files import digest, stamp


class Catalogue:
    def __init__(self, collection: Collection, stamps: dict[str, str] | None = None) -> None:
        self.collection = collection
        self.stamps = stamps or {}

    @classmethod
    def open(cls, source: Path) -> "Catalogue":
        require_in_bounds(source)
        if not source.exists():
            raise MissingImagesError(
                f"There is nothing at {source}. Check the path, or whether the photos have moved."
            )
        return cls(open_collection(source))

    @cached_property
    def labels(self) -> dict[str, str | None]:
        """File → class, in an order that other photos coming and going don't disturb."""
        photos = sorted(self.collection.photos, key=lambda photo: _rank(photo.file))
        return {photo.file: photo.label for photo in photos}

    @cached_property
    def classes(self) -> dict[str, list[str]]:
        """Class → its files in the seeded order, so that a sample is the first few."""
        classes: dict[str, list[str]] = {label: [] for label in self.collection.classes}
        for file, label in self.labels.items():
            if label is not None:
                classes[label].append(file)
        return classes

    def path(self, file: str) -> Path:
        if file not in self.labels:
            raise FieldmarksError(f"The study has no photo {file}.")
        return self.collection.path(file)

    def stamp(self, file: str) -> str:
        return self.remembered(file, lambda: stamp(self.path(file)))

    def remembered(self, name: str, current: Callable[[], str]) -> str:
        """A stamp is taken once. An exported study carries them, in place of the files."""
        if name not in self.stamps:
            self.stamps[name] = current()
        return self.stamps[name]

    @cached_property
    def listing_key(self) -> str:
        return digest([photo.file for photo in self.collection.photos])


@dataclass(frozen=True)
class Snapshot:
    """A catalogue as it stood, for a study that travels without its photos."""

    layout: str
    photos: list[Photo]
    stamps: dict[str, str]

    def catalogue(self) -> Catalogue:
        stamps = {photo.file: "" for photo in self.photos} | self.stamps
        return Catalogue(Collection(Path(), self.layout, self.photos), stamps)


class MissingImagesError(FieldmarksError):
    """The study's folder is gone."""


def _rank(file: str) -> bytes:
    # By the name alone, so that the sample is the same whichever folder above it was opened.
    return hashlib.blake2b(file.rpartition("/")[2].encode(errors="replace"), digest_size=8).digest()
