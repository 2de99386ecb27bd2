"""The annotations that a study uses: reading them, and knowing when they have changed."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from fieldmarks.annotations import Annotations, Matching, match_images, read_annotations
from fieldmarks.errors import FieldmarksError
from fieldmarks.images.files import list_files
from fieldmarks.sharing import require_in_bounds
from fieldmarks.storage.files import digest, stamp
from fieldmarks.study.catalogue import Catalogue
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import Reads

_ANNOTATION_SUFFIXES = (".json", ".xml", ".txt", ".csv", ".png")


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


def choose_annotations(study: Study, source: str | None) -> None:
    """Make these the study's annotations, once they have been read without an error."""
    if source is not None:
        matched(study, source)
    study.change(lambda record: replace(record, annotations=source))


def require_annotations(study: Study) -> str:
    if study.record.annotations is None:
        raise FieldmarksError(
            "This needs annotations. Give them with --annotations, or with `annotate` in Python."
        )
    return study.record.annotations


def matched(study: Study, source: str) -> tuple[Annotations, Matching]:
    annotations = _read(source, annotations_stamp(study, source))
    return annotations, _match(annotations, study.catalogue)


@lru_cache(2)
def _match(annotations: Annotations, catalogue: Catalogue) -> Matching:
    # Against every photo, or cats/1.jpg could match dogs/1.jpg.
    return match_images(annotations, list(catalogue.labels))


@lru_cache(4)
def _read(source: str, _version: str) -> Annotations:
    return read_annotations(Path(source))


def _tree_stamp(path: Path) -> str:
    require_in_bounds(path)
    if not path.exists():
        raise FieldmarksError(f"There are no annotations at {path}. Check the path.")
    return (
        digest([(file, stamp(path / file)) for file in list_files(path, _ANNOTATION_SUFFIXES)])
        if path.is_dir()
        else stamp(path)
    )
