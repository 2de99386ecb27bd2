"""The user's own data: JSON files that are changed under a lock and never evicted."""

import json
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from fieldmarks.errors import FieldmarksError
from fieldmarks.storage.files import adapter, write_atomically

FORMAT = 2  # a record of format 1 reads as it is: each field that came later has a default
Record = TypeVar("Record")


class DamagedRecordError(FieldmarksError):
    """The file doesn't hold what its name says."""


def read_record(kind: type[Record], path: Path) -> Record:
    return _decoded(kind, path, path.read_bytes())


def shared_record(kind: type[Record], path: Path) -> Record:
    """Like `read_record`, but the same content is decoded only once, so the caller must not change it."""
    return _decoded_once(kind, path, path.read_bytes())


def _decoded(kind: type[Record], path: Path, saved: bytes) -> Record:
    try:
        content = json.loads(saved)
        if content["format"] > FORMAT:
            raise FieldmarksError(f"{path} was saved by a newer Fieldmarks. Upgrade to open it.")
        return adapter(kind).validate_python(content["content"])
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedRecordError(
            f"{path} is damaged. It is left as it is; restore it from a backup."
        ) from error


_decoded_once: Callable[..., Any] = lru_cache(8)(_decoded)


def change_record(kind: type[Record], path: Path, change: Callable[[Record | None], Record]) -> Record:
    """Apply `change` to the saved record, or to None if there is none yet. No other change is lost."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        record = change(read_record(kind, path) if path.exists() else None)
        write_atomically(path, encode_record(record), durable=True)
    return record


def encode_record(record: Any) -> bytes:
    return json.dumps(
        {"format": FORMAT, "content": adapter(type(record)).dump_python(record, mode="json")}
    ).encode()
