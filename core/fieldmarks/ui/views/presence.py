"""Shares of photos that have a concept, each of which opens those photos."""

import streamlit as st

from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.presence import Presence, whereabouts
from fieldmarks.analyses.shortcuts import affected_rows
from fieldmarks.drawing import concept_colour
from fieldmarks.models.outputs import readable
from fieldmarks.statistics import percent
from fieldmarks.study.study import Study
from fieldmarks.tables import write_csv
from fieldmarks.ui import dialogs, text, thumbnails
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.waiting import wait

SHOWN_CLASSES, SHOWN_PHOTOS = 8, 64
TOO_VAGUE = "It is too vague to search for: a forward pass finds it in under half of its own photos."


def share_button(study: Study, name: str, label: str, presence: Presence, concept: int, *, key: str) -> None:
    words = f"{len(presence.files):,} of {presence.looked_at:,}"
    st.button(
        words,
        key=key,
        size="small",
        disabled=not presence.files,
        help="See these photos",
        icon=":material/photo_library:",
        on_click=_matching_photos,
        args=(study, name, label, presence, concept),
    )


def class_shares(study: Study, name: str, presences: dict[str, Presence], concept: int, *, key: str) -> None:
    """The classes that have it, the commonest first."""
    if not all(presence.searchable for presence in presences.values()):
        text.hint(TOO_VAGUE)
        return
    seen = sorted(
        (label for label in presences if presences[label].files), key=lambda label: -presences[label].share
    )
    for number, label in enumerate(seen[:SHOWN_CLASSES]):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            text.bars(
                [
                    (
                        readable(label),
                        presences[label].share,
                        percent(presences[label].share),
                        concept_colour(concept),
                    )
                ]
            )
            share_button(study, name, label, presences[label], concept, key=f"{key}-{number}")
    if rest := [presence for label, presence in presences.items() if label not in seen[:SHOWN_CLASSES]]:
        found, searched = sum(len(one.files) for one in rest), sum(one.looked_at for one in rest)
        text.hint(
            f"Found in {found or 'none'} of {text.count(searched, 'photo')} of "
            f"{text.count(len(rest), 'other class')}."
        )


def all_photos(study: Study, result: GroupedRun, concept: int, name: str) -> None:
    arguments = (study, result.run.selection, result.grouping)
    if found := wait(
        whereabouts, *arguments, button=f"Search all {text.count(len(study.catalogue.labels), 'photo')}"
    ):
        with st.container(width=560, gap="xsmall"):
            class_shares(study, name, found.by_concept[concept], concept, key="everywhere")
    if (found or study.is_exported) and (rows := wait(affected_rows, study, result, concept, name)):
        st.download_button(
            "Affected photos (CSV)",
            write_csv(rows),
            "affected-photos.csv",
            "text/csv",
            icon=":material/download:",
            on_click="ignore",
            size="small",
        )


@dialogs.dialog("Photos with this concept", width="large")
def _matching_photos(study: Study, name: str, label: str, presence: Presence, concept: int) -> None:
    shown = presence.sightings[:SHOWN_PHOTOS]
    more = f" These are the clearest {len(shown)}." if len(shown) < len(presence.files) else ""
    text.say(
        text.bold(name),
        f" is in {len(presence.files):,} of {presence.looked_at:,} photos of {readable(label)}.{more}",
    )
    colour = concept_colour(concept)
    gallery(
        [Tile(thumbnails.lit(study, one.file, one.heat, colour), hint=one.file) for one in shown],
        key="matching",
        width=130,
    )
