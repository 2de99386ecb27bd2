"""Storing uploaded files and zips."""

import contextlib
import lzma
import re
import stat
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import IO, BinaryIO

from fieldmarks.errors import FieldmarksError
from fieldmarks.images.files import is_hidden
from fieldmarks.images.staging import staged

MAX_FILES = 200_000
MAX_BYTES = 10 * 1024**3
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)
_UTF8_FLAG = 0x800


def save_uploads(files: Iterable[tuple[str, BinaryIO]], folder: Path) -> Path:
    """Store (name, content) pairs in the new or empty `folder`, unpacking zips. Returns the folder to open.

    Each zip becomes one folder, so `cats.zip` and `dogs.zip` make two classes.
    A name that is taken gets a number.
    """
    if folder.is_dir() and any(folder.iterdir()):
        raise FieldmarksError(f"{folder} already holds files. Choose a new folder for the upload.")
    try:
        with staged(folder) as stage:
            writer = _Writer(stage)
            for name, content in files:
                content.seek(0)
                parts = _safe_parts(name)
                if parts and parts[-1].lower().endswith(".zip"):
                    _unpack(parts[-1], content, writer)
                elif parts:
                    writer.write(parts, content)
            if not writer.files:
                raise FieldmarksError("The upload holds no files, or only hidden ones.")
    except OSError as error:
        raise FieldmarksError(f"The upload could not be stored: {error.strerror or error}.") from error
    first, *others = folder.iterdir()
    return first if first.is_dir() and not others else folder


class _Writer:
    """Writes files under one folder, within the limits."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = 0
        self.bytes = 0
        self.copies: Counter[Path] = Counter()

    def check_room(self, *, files: int, size: int) -> None:
        if self.files + files > MAX_FILES:
            raise FieldmarksError(f"The upload is over the limit of {MAX_FILES:,} files. Send fewer.")
        if self.bytes + size > MAX_BYTES:
            raise FieldmarksError(
                f"Unpacked, the upload is over the limit of {MAX_BYTES // 1024**3} GB. Send fewer files."
            )

    def write(self, parts: list[str], content: IO[bytes]) -> None:
        self.check_room(files=1, size=0)
        self.files += 1
        wanted = path = self.folder.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        while path.exists():
            self.copies[wanted] += 1
            path = wanted.with_stem(f"{wanted.stem} ({self.copies[wanted] + 1})")
        with path.open("xb") as out:
            while chunk := content.read(1 << 20):
                self.check_room(files=0, size=len(chunk))
                self.bytes += out.write(chunk)


def _unpack(name: str, content: BinaryIO, writer: _Writer) -> None:
    try:
        with zipfile.ZipFile(content) as archive:
            members = [
                (parts, member)
                for member in archive.infolist()
                if not member.filename.endswith(("/", "\\"))
                and not stat.S_ISLNK(member.external_attr >> 16)
                and (parts := _safe_parts(_member_name(member)))
            ]
            writer.check_room(files=len(members), size=sum(member.file_size for _, member in members))
            wrapped = all(len(parts) > 1 and parts[0] == members[0][0][0] for parts, _ in members)
            for parts, member in members:
                with archive.open(member) as source:
                    writer.write(parts if wrapped else [name[: -len(".zip")], *parts], source)
    except _ZIP_ERRORS as error:
        raise FieldmarksError(
            f"{name} cannot be unpacked: it is damaged, has a password or is no zip file. Zip it again."
        ) from error


def _member_name(member: zipfile.ZipInfo) -> str:
    if not member.flag_bits & _UTF8_FLAG:  # macOS writes UTF-8 names without setting the flag
        with contextlib.suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def _safe_parts(name: str) -> list[str]:
    """The folders and file name, valid on any system. Empty for a hidden file."""
    parts = [part for part in re.split(r"[/\\]", unicodedata.normalize("NFC", name)) if part not in ("", ".")]
    if ".." in parts:
        raise FieldmarksError(f"The upload holds {name!r}, a path that leads out of its folder. Remove it.")
    if len(parts) > 32:
        raise FieldmarksError(f"The upload holds a path more than 32 folders deep: {name[:80]!r}.")
    if any(map(is_hidden, parts)):
        return []
    return [re.sub(r'[\x00-\x1f<>:"|?*]', "_", part) for part in parts]
