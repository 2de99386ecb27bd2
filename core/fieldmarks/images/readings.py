"""Other ways to find the classes of a set of photos than the one that was taken."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.file_names import spelled
from fieldmarks.images.collection import SPLITS, Collection
from fieldmarks.images.files import TABLE_SUFFIXES, is_hidden
from fieldmarks.images.layouts import open_collection
from fieldmarks.images.sifting import NOT_CLASSES
from fieldmarks.images.sources import NO_CLASSES, likely_patterns, split_rule
from fieldmarks.sharing import is_in_bounds

MOST_TABLES = 8


@dataclass(frozen=True)
class Reading:
    images: str  # the path to open for it
    title: str


def other_readings(source: Path, found: Collection) -> list[Reading]:
    """Those that give classes come first."""
    place, rule = split_rule(source)
    readings = []
    if found.table:
        columns = found.table.other_columns
        readings += [
            Reading(str(place / f"{{{name.replace('/', ' ')}}}"), f"The column “{name}”") for name in columns
        ]
    else:
        if len(found.classes) < 2 or rule:
            readings += _tables(place, found.root)
            for pattern in likely_patterns([photo.file for photo in found.photos]):
                readings.append(Reading(str(place / pattern), f"The file names, as {pattern}"))
        if rule and open_collection(place).classes:
            readings.append(Reading(str(place), "The folders"))
        if found.classes:
            readings.append(
                Reading(str(place / NO_CLASSES), "None: group the photos by what the model predicts")
            )
    return [reading for reading in readings if reading.images != str(source)]


def _tables(place: Path, root: Path) -> list[Reading]:
    """Those in or beside the folder that give its photos classes."""
    paths = []
    is_part = root.name.lower().startswith(
        (*SPLITS, *NOT_CLASSES)
    )  # of a data set, whose tables lie above it
    for folder in filter(is_in_bounds, dict.fromkeys((place, root, root.parent))):
        with suppress(OSError):
            names = sorted(path.name for path in folder.iterdir() if path.suffix.lower() in TABLE_SUFFIXES)
            usable = (folder / name for name in names if not is_hidden(name) and spelled(name) == name)
            paths += [path for path in usable if is_part or folder == place or path.stem == root.name]
    readings = []
    for path in paths[:MOST_TABLES]:
        with suppress(FieldmarksError):
            listed = open_collection(path)
            if len(listed.classes) > 1 and listed.path(listed.photos[0].file).is_relative_to(place):
                readings.append(Reading(str(path), f"The table {path.name}"))
    return readings
