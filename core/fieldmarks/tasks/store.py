"""Results on disk, keyed by what they were computed from."""

import contextlib
import math
import os
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
import zstandard

from fieldmarks.errors import FieldmarksError
from fieldmarks.paths import cache_folder
from fieldmarks.storage.files import PARTIAL_PREFIX, adapter, write_atomically

# Raise it when any stage gives other results for the same input.
FORMAT = 2
DEFAULT_LIMIT_GB = 20.0
MAX_ENTRY_BYTES = 2**32
RESULTS = "results"
SLACK = 0.05  # the share of the limit that is written between two measurements of the store
_TALLY, _TALLY_UNIT = "written", 4096
Result = TypeVar("Result")
UNUSABLE = (OSError, KeyError, ValueError, zstandard.ZstdError, safetensors.SafetensorError)


def encode(result: Any, origin: bytes = b"") -> bytes:
    """Safetensors, with the other fields as JSON, in a zstd frame whose checksum shows damage."""
    arrays: dict[str, np.ndarray] = {}
    fields = adapter(type(result)).dump_json(result, context=arrays)
    content = safetensors.numpy.save(
        {**arrays, "fields": np.frombuffer(fields, np.uint8), "origin": np.frombuffer(origin, np.uint8)}
    )
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(content)


def unpack(content: bytes) -> dict[str, np.ndarray]:
    if not 0 <= zstandard.frame_content_size(content) <= MAX_ENTRY_BYTES:
        raise ValueError("The entry claims an impossible size.")
    return safetensors.numpy.load(zstandard.decompress(content))


def decode(kind: type[Result], content: bytes) -> Result:
    arrays = unpack(content)
    return adapter(kind).validate_json(arrays.pop("fields").tobytes(), context=arrays)


def entry_name(kind: type, key: str) -> str:
    return f"{FORMAT}/{kind.__name__}/{key[:2]}/{key}"


@dataclass(frozen=True)
class Usage:
    bytes_by_kind: dict[str, int]
    limit: int

    @property
    def total(self) -> int:
        return sum(self.bytes_by_kind.values())


class Store:
    """Holds only what can be computed again, and evicts some of that beyond its limit."""

    def __init__(self, permanent_folder: Path | None = None) -> None:
        """A `permanent_folder` is for results that can't be computed again here. It is never evicted."""
        self.folder = permanent_folder or cache_folder() / RESULTS
        self._is_permanent = permanent_folder is not None

    def read(self, name: str) -> bytes:
        path = self.folder / name
        content = path.read_bytes()
        with contextlib.suppress(OSError):
            os.utime(path)
        return content

    def get(self, kind: type[Result], key: str) -> Result | None:
        """None if the entry is missing or damaged."""
        try:
            return decode(kind, self.read(entry_name(kind, key)))
        except UNUSABLE:
            return None

    def has(self, kind: type, key: str) -> bool:
        return (self.folder / entry_name(kind, key)).exists()

    def origins(self, kind: type, prefix: str) -> Iterator[bytes]:
        """Those of the entries whose keys start with the prefix."""
        for path in sorted(self.folder.glob(entry_name(kind, prefix) + "*")):
            with contextlib.suppress(*UNUSABLE):
                yield unpack(path.read_bytes())["origin"].tobytes()

    def put(self, key: str, result: Any, origin: bytes = b"") -> None:
        """`origin` says how to ask for the result again."""
        content = encode(result, origin)
        with contextlib.suppress(OSError):  # the write will name the cause
            if not self._is_permanent and self._has_written(len(content), most=SLACK * size_limit()):
                self.free(keep=max(0, int((1 - SLACK) * size_limit()) - len(content)))
        write_atomically(self.folder / entry_name(type(result), key), content)

    def _has_written(self, size: int, *, most: float) -> bool:
        """Whether it is time to measure the store. All processes count their writes in one file's length."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / _TALLY).open("ab") as tally:
            is_new = tally.tell() == 0
            tally.write(bytes(math.ceil(size / _TALLY_UNIT)))
            if is_due := is_new or tally.tell() * _TALLY_UNIT > most:
                tally.truncate(1)
        return is_due

    def usage(self) -> Usage:
        sizes: dict[str, int] = {}
        for path, status in self._entries():
            sizes[path.parents[1].name] = sizes.get(path.parents[1].name, 0) + status.st_size
        return Usage(sizes, size_limit())

    def free(self, *, keep: int = 0) -> int:
        """Delete entries until `keep` bytes are left. Returns the bytes freed.

        Those of old formats go first, and then the least recently used of whichever kind takes most room.
        So maps go before the components that were made of them, and those before a class's concepts.
        """
        newer, urgency = Counter[Path](), {}
        entries = sorted(self._entries(), key=lambda entry: -entry[1].st_mtime_ns)
        for path, status in entries:
            newer[kind := path.parents[1]] += status.st_size
            urgency[path] = (kind.parent.name != str(FORMAT), newer[kind])
        entries.sort(key=lambda entry: urgency[entry[0]], reverse=True)
        total = left = sum(status.st_size for _, status in entries)
        for path, status in entries:
            being_written = path.name.startswith(PARTIAL_PREFIX) and time.time() - status.st_mtime < 600
            if left > keep and not being_written:
                with contextlib.suppress(PermissionError):  # on Windows, while it is being read
                    path.unlink(missing_ok=True)
                    left -= status.st_size
        return total - left

    def _entries(self) -> Iterator[tuple[Path, os.stat_result]]:
        # This pattern matches nothing of the user's, whichever folder FIELDMARKS_CACHE names.
        for path in self.folder.glob("[0-9]*/*/[0-9a-f][0-9a-f]/*"):
            if len(path.name) == 32 or path.name.startswith(PARTIAL_PREFIX):
                with contextlib.suppress(FileNotFoundError):
                    yield path, path.stat()


def size_limit() -> int:
    text = os.environ.get("FIELDMARKS_CACHE_LIMIT_GB") or str(DEFAULT_LIMIT_GB)
    try:
        if (limit := int(float(text) * 1e9)) > 0:
            return limit
    except (ValueError, OverflowError):
        pass
    raise FieldmarksError(f"FIELDMARKS_CACHE_LIMIT_GB must be a number above 0, such as 20, not {text!r}.")
