"""Writing files so that a crash or a full disk leaves the old content."""

import errno
import hashlib
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import TypeAdapter
from pydantic_core import to_json

from fieldmarks.errors import FieldmarksError
from fieldmarks.sharing import is_in_bounds

PARTIAL_PREFIX = ".partial-"
REPLACING_TRIES = 100 if sys.platform == "win32" else 0


def write_atomically(path: Path, content: bytes, *, durable: bool = False) -> None:
    with replacing(path, durable=durable) as file:
        file.write(content)


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the path's place once it is whole. `durable` also survives a power cut."""
    partial = path.with_name(f"{PARTIAL_PREFIX}{os.urandom(8).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            _replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FieldmarksError(describe_os_error(error, path)) from error


def _replace(new: Path, old: Path) -> None:
    """Windows refuses while a reader has the old file open, which is never for long."""
    for _ in range(REPLACING_TRIES):
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(0.02)
    new.replace(old)


def describe_os_error(error: OSError, path: Path | None = None) -> str:
    where = path or error.filename or "a file"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return (
            f"The disk is full, so {where} could not be written. Nothing saved earlier is lost. "
            "Free some space, for example with `fieldmarks cache --clear`, and try again."
        )
    return f"Cannot use {where}: {error.strerror or error}."


def digest(*parts: Any) -> str:
    """A key for anything that has a JSON form."""
    return hashlib.sha256(to_json(parts)).hexdigest()[:32]


def stamp(path: Path, *, anywhere: bool = False) -> str:
    """Changes whenever the file does, without reading it. Empty for a missing or forbidden file.

    `anywhere` is for paths that no visitor chose.
    """
    if not (anywhere or is_in_bounds(path)):
        return ""
    try:
        return _stamp_of(path.stat())
    except OSError:
        return ""


def plain_file_stamp(path: str) -> str:
    """For a path whose folder is in bounds. Empty for a link, which could lead out of them."""
    try:
        status = os.lstat(path)
    except OSError:
        return ""
    return _stamp_of(status) if stat.S_ISREG(status.st_mode) else ""


def _stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def file_digest(path: Path) -> str:
    if not path.is_file():
        raise FieldmarksError(f"There is no file {path}. Check the path.")
    return _file_digest(path, stamp(path))


@lru_cache(64)
def _file_digest(path: Path, _stamp: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


adapter: Callable[[Any], TypeAdapter] = cache(TypeAdapter)
