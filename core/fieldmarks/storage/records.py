"""The user's own data: JSON files that are changed under a lock and never evicted."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from fieldmarks.errors import FieldmarksError
from fieldmarks.storage.files import adapter, write_atomically

FORMAT = 2  # a record of format 1 reads as it is: each field that came later has a default
Record = TypeVar("Record")


def read_record(kind: type[Record], path: Path) -> Record:
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise FieldmarksError(f"{path} was saved by a newer Fieldmarks. Upgrade to open it.")
        return adapter(kind).validate_python(content["content"])
    except (ValueError, KeyError, TypeError) as error:
        raise FieldmarksError(f"{path} is damaged. It is left as it is; restore it from a backup.") from error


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
