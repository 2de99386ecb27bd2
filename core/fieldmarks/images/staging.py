"""Filling a folder completely or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder that takes the place of the new or empty `folder` if the block ends well."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        stage = Path(scratch, "files")
        stage.mkdir()
        yield stage
        if folder.is_dir():
            folder.rmdir()
        stage.rename(folder)
