"""File names that aren't UTF-8, which no page, report or JSON file could hold as they are."""

import os
import re
from pathlib import Path

_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_SPELLED_BYTE = re.compile("%([89A-F][0-9A-F])")


def spelled(text: str) -> str:
    """With each byte that isn't UTF-8 written as in a URL: `m%E9sange.png`."""
    return _STRAY_BYTE.sub(lambda byte: f"%{ord(byte[0]) - 0xDC00:X}", text)


def on_disk(path: Path) -> Path:
    """The file that a `spelled` path stands for."""
    if not _SPELLED_BYTE.search(str(path)) or os.path.lexists(path):
        return path
    raw = _SPELLED_BYTE.sub(lambda byte: chr(0xDC00 + int(byte[1], 16)), path.name)
    folder = on_disk(path.parent)
    return folder / (raw if os.path.lexists(folder / raw) else path.name)
