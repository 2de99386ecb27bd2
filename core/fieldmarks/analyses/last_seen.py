"""A study's photos as they were last listed, for when listing them takes too long or is impossible."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from fieldmarks.analyses.photos import picture
from fieldmarks.drawing import data_url, fitted_size
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Collection, Photo
from fieldmarks.study.annotations import annotation_sets, annotations_stamp
from fieldmarks.study.catalogue import Catalogue, Snapshot
from fieldmarks.study.notes import saved_notes
from fieldmarks.study.photos import photos_state
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis

TRIED_COVERS = 5


@dataclass(frozen=True)
class Cover:
    photos: int
    picture: str | None  # a data URL


@analysis(maker="nobody", reads=lambda study: study.record.images, exported=False)
def saved_cover(study: Study) -> Cover | None:
    return None


@analysis(maker="nobody", reads=lambda study: study.record.images, exported=False)
def _saved_listing(study: Study) -> Snapshot | None:
    return None


def remember_cover(study: Study) -> Cover:
    catalogue, url = study.catalogue, None
    for file in islice(next(iter(catalogue.classes.values()), catalogue.labels), TRIED_COVERS):
        with suppress(FieldmarksError):
            url = data_url((photo := picture(study, file)).resize(fitted_size(photo)))
            break
    with suppress(FieldmarksError):  # a store that can't be written only costs time
        saved_cover.put(Cover(len(catalogue.labels), url), study)
    return Cover(len(catalogue.labels), url)


def remember_listing(study: Study) -> None:
    collection = study.catalogue.collection
    photos_state(study, study.catalogue.labels)
    _stamp_annotations(study)
    with suppress(FieldmarksError):
        _saved_listing.put(Snapshot(collection.layout, collection.photos, study.seen.stamps), study)


def as_last_seen(study: Study) -> Study:
    """For photos that are out of reach: the study with their last stamps, under which its results are found.

    If they were never listed, it has only those that its notes name.
    """
    noted = sorted({Photo(file, note.label, None) for note in saved_notes(study) for file in note.anchors})
    listing = _saved_listing(study) or Snapshot("photos with notes", noted, {})
    earlier = Study(study.id, study.record, study.session)
    earlier.catalogue = Catalogue(Collection(Path(study.record.images), listing.layout, listing.photos))
    _stamp_annotations(earlier)
    earlier.seen.stamps, earlier.seen.suspects = listing.stamps | earlier.seen.stamps, set()
    return earlier


def _stamp_annotations(study: Study) -> None:
    for source in annotation_sets(study):
        with suppress(FieldmarksError):
            annotations_stamp(study, source)
