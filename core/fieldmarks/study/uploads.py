"""Uploads among the user's data: each is kept once, and only if a study comes to use it."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import save_uploads
from fieldmarks.images.files import is_image, list_files
from fieldmarks.models.spec import CHECKPOINT_SUFFIXES
from fieldmarks.paths import home_folder
from fieldmarks.storage.files import digest

UNUSED_SECONDS = 24 * 3600
_UNUSED = "unused"  # a file beside an upload that no study has been seen to use


def store_uploads(files: Iterable[tuple[str, BinaryIO]]) -> Path:
    """Returns the one file, or else the folder. The same files always get the same path."""
    hashed = sorted(((name, _content_digest(file), file) for name, file in files), key=lambda one: one[:2])
    place = _folder() / digest([one[:2] for one in hashed])[:16]
    with _lock():
        _drop_unused(lambda other: other != place and _age(other) > UNUSED_SECONDS)
        if not (folder := place / "upload").exists():
            try:
                save_uploads(((name, file) for name, _, file in hashed), folder)
            except BaseException:
                shutil.rmtree(place, ignore_errors=True)
                raise
            (place / _UNUSED).touch()
        elif (place / _UNUSED).exists():
            (place / _UNUSED).touch()
    folder = entry if (entry := _only_entry(folder)) and entry.is_dir() else folder
    return (
        entry if (entry := _only_entry(folder)) and entry.is_file() and not is_image(entry.name) else folder
    )


def store_checkpoint(name: str, file: BinaryIO) -> Path:
    """A zip may hold one checkpoint, or a save_pretrained folder."""
    if is_image(name):
        raise FieldmarksError(f"{name} is a picture, not a checkpoint. Photos go under “Photos”.")
    path = store_uploads([(name, file)])
    if not name.lower().endswith(".zip") or (path / "config.json").exists() or path.is_file():
        return path
    if len(found := list_files(path, CHECKPOINT_SUFFIXES)) == 1:
        return path / found[0]
    discard_uploads(str(path))
    holds = f"{len(found)} checkpoints. Upload one" if found else "no checkpoint. Photos go under “Photos”"
    raise FieldmarksError(f"{name} holds {holds}.")


def discard_uploads(*paths: str | None) -> None:
    """Delete the uploads that these paths lie in, unless a study uses them."""
    with _lock():
        _drop_unused(lambda place: any(Path(path).is_relative_to(place) for path in paths if path))


def _drop_unused(is_due: Callable[[Path], bool]) -> None:
    if not (places := [marker.parent for marker in _folder().glob(f"*/{_UNUSED}")]):
        return
    records = []
    for path in (path for name in ("studies", "trash") for path in (home_folder() / name).rglob("*.json")):
        with suppress(FileNotFoundError):
            records.append(path.read_bytes())
    for place in places:
        if any(place.name.encode() in record for record in records):
            (place / _UNUSED).unlink()
        elif is_due(place):
            shutil.rmtree(place)


def _age(place: Path) -> float:
    return time.time() - (place / _UNUSED).stat().st_mtime


def _only_entry(folder: Path) -> Path | None:
    first, *others = folder.iterdir()
    return None if others else first


def _content_digest(file: BinaryIO) -> str:
    file.seek(0)
    content = hashlib.sha256()
    while chunk := file.read(1 << 20):
        content.update(chunk)
    return content.hexdigest()


def _folder() -> Path:
    return home_folder() / "uploads"


def _lock() -> FileLock:
    return FileLock(home_folder() / ".uploads.lock")
