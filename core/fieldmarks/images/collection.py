"""A list of photos with their classes and splits."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fieldmarks.file_names import on_disk
from fieldmarks.storage.files import stamp

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class Photo(NamedTuple):
    file: str  # with forward slashes, relative to the collection's root unless a table gave it in full
    label: str | None
    split: str | None  # "train", "val" or "test"


class LeftOut(NamedTuple):
    what: str  # in the plural
    files: list[str]

    def __str__(self) -> str:
        return f"Left out {self.what}: {len(self.files):,}, such as {self.files[0]}."


@dataclass(frozen=True)
class TableFacts:
    order: list[str]  # the classes as the table brings them up
    has_class_columns: bool  # a column of 0 and 1 for each class
    other_columns: list[str]  # the headings of those that could hold the classes instead


@dataclass(frozen=True)
class Collection:
    root: Path
    layout: str  # in plain words
    photos: list[Photo] = field(repr=False)  # sorted by file; a photo with several labels is listed for each
    stamps: dict[Path, str] = field(default_factory=dict, repr=False)  # of the folders and tables behind it
    left_out: list[LeftOut] = field(default_factory=list, repr=False)
    table: TableFacts | None = field(default=None, repr=False)

    def is_current(self) -> bool:
        """Whether listing it again would give the same photos. It looks at no photo."""
        return all(stamp(path) == seen for path, seen in self.stamps.items())

    @cached_property
    def classes(self) -> dict[str, list[Photo]]:
        """The labelled photos by class, in the order of the classes' names."""
        classes = defaultdict(list)
        for photo in self.photos:
            if photo.label is not None:
                classes[photo.label].append(photo)
        return dict(sorted(classes.items()))

    def path(self, file: str) -> Path:
        return on_disk(self.root / file)
