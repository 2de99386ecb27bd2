"""Finding the photo that each annotation belongs to."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple
from urllib.parse import unquote

from fieldmarks.annotations.images import AnnotatedImage, Annotations
from fieldmarks.images.files import is_image

Folders = tuple[str, ...]  # innermost first

_MAX_FOLDERS = 8  # compared, from the innermost
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}-(?:(?:[0-9a-f]{4}-){3}[0-9a-f]{12}-)?(.+)")  # Label Studio's
_ANNOTATOR = re.compile(r"(annotator|rater|reader|labell?er|expert)[ _-]?\w{1,2}")  # a folder's name
_EXPORT_SUFFIX = re.compile(r"(.+)_(jpe?g|png|webp|tiff?|bmp)\.rf\.\w+\.\w+", re.IGNORECASE)  # Roboflow's


@dataclass(frozen=True)
class Matching:
    matched: dict[str, AnnotatedImage]  # by the photo's file
    ambiguous: dict[str, list[str]]  # annotation name → the files that it could mean
    missing: list[str]  # annotation names with no photo


class _Hit(NamedTuple):
    files: list[str]
    closeness: tuple[int, ...]  # higher is closer


def match_images(annotations: Annotations, files: Sequence[str]) -> Matching:
    """Pair photos with annotations where each is clearly the other's closest by name and folders."""
    photos = _Photos(files)
    annotated_folders = _endings(_split(image.name)[0] for image in annotations.images)
    ambiguous: dict[str, list[str]] = {}
    missing: list[str] = []
    claims: dict[str, list[tuple[tuple[int, ...], AnnotatedImage]]] = defaultdict(list)
    for image in annotations.images:
        hit = photos.find(image.name, annotated_folders)
        if hit is None:
            missing.append(image.name)
        elif len(hit.files) > 1:
            ambiguous[image.name] = hit.files
        else:
            claims[hit.files[0]].append((hit.closeness, image))

    matched = {}
    for file, rivals in sorted(claims.items()):
        best = max(closeness for closeness, _ in rivals)
        closest = [image for closeness, image in rivals if closeness == best]
        missing += [image.name for closeness, image in rivals if closeness != best]
        if len(closest) == 1 or _are_by_several_annotators(closest):
            matched[file] = reduce(AnnotatedImage.joined, closest)
        else:
            ambiguous.update({image.name: [file] for image in closest})
    return Matching(matched, ambiguous, missing)


def _are_by_several_annotators(images: list[AnnotatedImage]) -> bool:
    """As `annotator1/a.jpg` and `annotator2/a.jpg` are. `cats/a.jpg` and `dogs/a.jpg` are two photos."""
    folders = [_split(image.name)[0] for image in images]
    people = {next(filter(_ANNOTATOR.fullmatch, own), None) for own in folders}
    rest = {tuple(folder for folder in own if folder not in people) for own in folders}
    frames = {(image.size, image.is_relative) for image in images}
    return len(people - {None}) == len(images) and len(rest) == len(frames) == 1


class _Photos:
    """The files, indexed by each ending of their folders and each spelling of their name."""

    def __init__(self, files: Sequence[str]) -> None:
        self.paths = {file: _split(file) for file in files}
        self.folders = _endings(folders for folders, _ in self.paths.values())
        self.by_stem: dict[str, list[str]] = defaultdict(list)
        for file, (_, name) in self.paths.items():
            self.by_stem[_spellings(name)[-1]].append(file)
        self.indexes: dict[str, dict[tuple[Folders, int, str], list[str]]] = {}

    def find(self, annotated: str, annotated_folders: set[Folders]) -> _Hit | None:
        for changes, (folders, name, is_mangled) in enumerate(_readings(annotated)):
            spellings = _spellings(name)
            index = self._index(spellings[-1])
            for depth in range(len(folders), -1, -1):
                for looseness, spelling in enumerate(spellings if is_mangled else spellings[:-1]):
                    if files := index.get((folders[:depth], looseness, spelling)):
                        if len(files) == 1 and self._is_elsewhere(
                            files[0], folders, depth, annotated_folders
                        ):
                            return None
                        return _Hit(files, (depth, -changes, -looseness))
        return None

    def _index(self, stem: str) -> dict[tuple[Folders, int, str], list[str]]:
        if stem not in self.indexes:
            index = self.indexes[stem] = defaultdict(list)
            for file in self.by_stem.get(stem, ()):
                folders, name = self.paths[file]
                for looseness, spelling in enumerate(_spellings(name)):
                    for depth in range(len(folders) + 1):
                        index[folders[:depth], looseness, spelling].append(file)
        return self.indexes[stem]

    def _is_elsewhere(self, file: str, folders: Folders, depth: int, annotated_folders: set[Folders]) -> bool:
        """Whether the folders disagree: cats/1.jpg is not dogs/1.jpg if there are photos under cats/ too."""
        own = self.paths[file][0]
        if min(len(own), len(folders)) <= depth:
            return False
        return folders[: depth + 1] in self.folders or own[: depth + 1] in annotated_folders


def _split(path: str) -> tuple[Folders, str]:
    *folders, name = unicodedata.normalize("NFC", path.strip()).replace("\\", "/").split("/")
    kept = [folder.casefold() for folder in reversed(folders) if folder not in ("", ".", "..")]
    return tuple(kept[:_MAX_FOLDERS]), name


def _endings(paths: Iterable[Folders]) -> set[Folders]:
    return {folders[:depth] for folders in set(paths) for depth in range(1, len(folders) + 1)}


def _readings(annotated: str) -> Iterable[tuple[Folders, str, bool]]:
    """The name as written, then as it may have been before a tool encoded and renamed it."""
    yield *_split(annotated), False
    folders, name = _split(unquote(annotated))
    yield folders, name, False
    if match := _UPLOAD_PREFIX.fullmatch(name) or _EXPORT_SUFFIX.fullmatch(name):
        yield folders, ".".join(match.groups()), True


def _spellings(name: str) -> tuple[str, ...]:
    """As it is; in any case; with any extension; and without the punctuation that an upload changes."""
    stem = (name.rpartition(".")[0] if is_image(name) else name).casefold()
    return name, name.casefold(), stem, re.sub(r"[^\w]", "", re.sub(r"[\s.-]", "_", stem))
