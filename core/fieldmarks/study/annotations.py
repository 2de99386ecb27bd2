"""A study's sets of annotations: keeping and reading them, and knowing when they have changed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from fieldmarks.annotations import Annotations, Matching, match_images, read_annotations
from fieldmarks.errors import FieldmarksError
from fieldmarks.images.files import list_files
from fieldmarks.images.sources import split_rule
from fieldmarks.sharing import require_in_bounds
from fieldmarks.storage.files import digest, stamp
from fieldmarks.study.catalogue import Catalogue
from fieldmarks.study.record import RECORD_FILE
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import Reads

SETS_FILE = "annotation-sets.json"
_ANNOTATION_SUFFIXES = (".json", ".xml", ".txt", ".csv", ".png")


class MissingAnnotationsError(FieldmarksError):
    """Their file or folder is gone."""


@dataclass(frozen=True)
class AnnotationSets:
    sources: list[str] = field(default_factory=list)


def annotations_stamp(study: Study, source: str) -> str:
    """Changes when any file behind the annotations does."""

    def current() -> str:
        own = _tree_stamp(Path(source))
        return digest(own, [_tree_stamp(path) for path in _read(source, own).sources if path != Path(source)])

    return study.remembered(f"annotations:{source}", current)


def annotations_state(study: Study, source: str | None) -> object:
    """With the list of photos, since another photo of the same name changes what an annotation matches."""
    return source and (annotations_stamp(study, source), study.catalogue.listing_key)


# As an analysis's argument, these tie its result to the annotations.
AnnotationSource = Annotated[str, Reads(annotations_state)]
AnnotationSourceOrNone = Annotated[str | None, Reads(annotations_state)]


def annotation_sets(study: Study) -> list[str]:
    """All that the study holds. The first is the main one, which its audit, reports and bases use."""
    sources = study.read(SETS_FILE, AnnotationSets()).sources
    return list(dict.fromkeys(filter(None, (study.record.annotations, *sources))))


def add_annotations(study: Study, source: str) -> None:
    """Keep these beside the study's others, once they have been read and found to be of its photos."""
    annotations, matching = matched(study, source)
    if not matching.matched:
        named = next(iter((*matching.missing, *matching.ambiguous)), None)
        raise FieldmarksError(
            f"These {annotations.format} annotations match none of the study's photos."
            + (f" They name files such as {named}." if named else "")
        )
    keep_annotations(study, source)


def choose_annotations(study: Study, source: str) -> None:
    """Make these the main set. The others stay."""
    add_annotations(study, source)
    _change_sets(study, lambda sources: [source, *sources])


def keep_annotations(study: Study, source: str) -> None:
    _change_sets(study, lambda sources: [*sources, source])


def forget_annotations(study: Study, source: str) -> None:
    """Their files stay where they are."""
    _change_sets(study, lambda sources: [other for other in sources if other != source])


def follow_folder(study: Study, before: Path) -> None:
    """The study's folder has moved, with the sets that lie in it."""

    def moved(source: str) -> str:
        return str(study.folder / Path(source).name) if Path(source).parent == before else source

    _change_sets(study, lambda sources: list(map(moved, sources)))


def require_annotations(study: Study) -> str:
    if study.record.annotations is None:
        raise FieldmarksError(
            "This needs annotations. Give them with --annotations, or with `annotate` in Python."
        )
    return study.record.annotations


def matched(study: Study, source: str) -> tuple[Annotations, Matching]:
    annotations = _read(source, annotations_stamp(study, source))
    return annotations, _match(annotations, study.catalogue)


def _change_sets(study: Study, change: Callable[[list[str]], list[str]]) -> None:
    with study.writing():
        study.record = study.read(RECORD_FILE, study.record)
        sources = list(dict.fromkeys(change(annotation_sets(study))))
        study.edit(SETS_FILE, AnnotationSets(), lambda _: AnnotationSets(sources))
        if (main := next(iter(sources), None)) != study.record.annotations:
            study.change(lambda record: replace(record, annotations=main))


@lru_cache(2)
def _match(annotations: Annotations, catalogue: Catalogue) -> Matching:
    # Against every photo, or cats/1.jpg could match dogs/1.jpg.
    return match_images(annotations, list(catalogue.labels))


@lru_cache(4)
def _read(source: str, _version: str) -> Annotations:
    return read_annotations(Path(source))


def _tree_stamp(path: Path) -> str:
    require_in_bounds(path)
    if not (path := split_rule(path)[0]).exists():
        raise MissingAnnotationsError(f"There are no annotations at {path}. Check the path.")
    return (
        digest([(file, stamp(path / file)) for file in list_files(path, _ANNOTATION_SUFFIXES)])
        if path.is_dir()
        else stamp(path)
    )
