"""What a user should hear about their photos before relying on a study."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from fieldmarks.file_names import on_disk, spelled
from fieldmarks.images.collection import Collection, LeftOut
from fieldmarks.images.files import is_hidden, is_image
from fieldmarks.images.readings import other_readings
from fieldmarks.images.sources import split_rule
from fieldmarks.sharing import is_in_bounds
from fieldmarks.study.study import Study


def remarks(study: Study) -> list[str]:
    """For the command line and the API. The dashboard offers the readings in a menu."""
    found, source = study.catalogue.collection, Path(study.record.images)
    said = omissions(found)
    if not found.classes and not split_rule(source)[1]:
        for reading in other_readings(source, found):
            said.append(
                f"The photos are unlabelled. {reading.title} would give classes: open '{reading.images}'."
            )
    return said


def omissions(found: Collection) -> list[str]:
    said = [str(one) for one in found.left_out + (_table_gaps(found) if found.table else [])]
    if found.classes and (loose := [photo.file for photo in found.photos if photo.label is None]):
        said.append(f"Photos without a class: {len(loose):,}, such as {loose[0]}.")
    return said


def _table_gaps(found: Collection) -> list[LeftOut]:
    """By the folders that its photos lie in."""
    listed = defaultdict(set)
    for photo in found.photos:
        folder, slash, name = photo.file.rpartition("/")
        listed[folder + slash].add(name)
    missing, unlisted = list[str](), list[str]()
    for folder, names in listed.items():
        there: set[str] = set()
        if is_in_bounds(path := on_disk(found.root / folder)):
            with suppress(OSError):
                there = {spelled(entry.name) for entry in path.iterdir()}
        # A file system may ignore letter case, so each is looked up before it is called missing.
        gone = {name for name in names - there if not (there and os.path.lexists(path / name))}
        others = {name.casefold() for name in names}
        missing += [folder + name for name in sorted(gone)]
        unlisted += [
            folder + name
            for name in sorted(there)
            if is_image(name) and not is_hidden(name) and name.casefold() not in others
        ]
    gaps = [
        LeftOut("rows whose photo is missing", missing),
        LeftOut("photos that the table doesn't list", unlisted),
    ]
    return [gap for gap in gaps if gap.files]
