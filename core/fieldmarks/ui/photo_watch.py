"""Noticing a changed photo among very many, without making each click wait for it."""

from collections.abc import Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

import streamlit as st

from fieldmarks.analyses.audit.running import model_audit
from fieldmarks.errors import FieldmarksError
from fieldmarks.study.catalogue import Catalogue
from fieldmarks.study.photos import catalogue_state
from fieldmarks.study.study import Observations, Study
from fieldmarks.ui import links

MANY_PHOTOS = 5000  # looking at each takes about 0.05 s
DELAY_SECONDS = 1.0
_last_seen: WeakKeyDictionary[Catalogue, str] = WeakKeyDictionary()


def watch_photos(study: Study) -> None:
    """The page shows the audit of the photos as they were last seen, and looks at them once it is drawn."""
    if len(study.catalogue.labels) < MANY_PHOTOS or study.is_exported:
        return
    study.seen.all_photos = _last_seen.get(study.catalogue)
    # Without an audit the page may ask for one, and has to know it by the key that the worker gives it.
    if study.seen.all_photos and not _is_audited(study):
        study.seen.all_photos = None
    turns = _turns(study, study.seen.all_photos)
    st.fragment(lambda: next(turns, None), run_every=DELAY_SECONDS)()


def _is_audited(study: Study) -> bool:
    with suppress(FieldmarksError):  # the annotations have moved, which only pages that need them report
        return model_audit.is_stored(study)
    return False


def _turns(study: Study, assumed: str | None) -> Iterator[None]:
    yield  # the first is part of drawing the page
    if assumed:
        study.seen = Observations()
    _last_seen[study.catalogue] = now = catalogue_state(study)
    if assumed not in (None, now):
        links.refresh()
