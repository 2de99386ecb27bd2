"""The run that a class's pages show: which photos it is of, and the wait for it."""

import streamlit as st
from PIL import Image

from fieldmarks.analyses.classes import class_summary
from fieldmarks.analyses.components import preview_pixels
from fieldmarks.analyses.concepts import GroupedRun, grouped_run
from fieldmarks.analyses.discovery import discover
from fieldmarks.analyses.selection import Selection, remember_selection
from fieldmarks.analyses.targets import output_name
from fieldmarks.concepts.recipe import Grouping
from fieldmarks.drawing import over
from fieldmarks.study.catalogue import SPLIT_NAMES
from fieldmarks.study.notes import saved_notes
from fieldmarks.study.study import Study
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.context import known_view, view_parameters
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.views.concept_rows import note_text
from fieldmarks.ui.waiting import job_for, may_compute, wait


def class_concepts(study: Study, selection: Selection, grouping: Grouping) -> GroupedRun:
    """The class's concepts. Until they are there, the page ends with the photos that are finished."""
    if result := wait(
        grouped_run, study, selection, grouping, previews=lambda done: _finished_photos(study, done)
    ):
        if may_compute(study):
            remember_selection(study, selection)
        return result
    if (job := job_for(discover, study, selection)) and job.is_active:
        text.hint("You can leave this page or close it; the work goes on.")
    elif not may_compute(study):
        for note in saved_notes(study, selection.label):
            with st.container(border=True):
                note_text(note)
    if (usual := known_view(study, selection.label)) and usual[0] != selection:
        links.link("concepts", **view_parameters(*usual)).show("Back to the last result", "undo")
    return st.stop()


def _finished_photos(study: Study, done: tuple) -> None:
    def tile(file: str, key: str) -> Tile:
        def draw(photo: Image.Image) -> Image.Image:
            pixels = preview_pixels(study, key)
            return photo if pixels is None else over(photo, pixels.max(0))

        return Tile(thumbnails.drawn(study, file, key, draw), hint=file)

    gallery(
        [tile(*pair) for pair in list(dict(pair for batch in done for pair in batch).items())[::-1][:16]],
        key="finished",
        columns=8,
    )


def sample_line(study: Study, selection: Selection) -> None:
    summary, output = (
        class_summary(study, selection.label, split=selection.split, needs_target=False),
        output_name(study, selection.target),
    )
    total, used = len(summary.files), selection.limit or len(summary.files)
    photos = text.count(total, f"{SPLIT_NAMES[selection.split]} photo" if selection.split else "photo")
    sample = photos if used == total else f"A sample of {used:,} of {photos}"
    guess = (
        summary.target
        if summary.target and summary.target.is_guess and summary.target.output == selection.target
        else None
    )
    text.hint(
        f"{study.record.title} · {sample} · Evidence for the ",
        text.term("output"),
        f" “{output}”",
        f" ({guess.why})" if guess else "",
        " · Drawn from ",
        text.term(f"{selection.recipe.maps} maps", selection.recipe.kind_of_map),
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        if (own := summary.target) and own.output != selection.target:
            text.callout(
                f"The class's accuracy and audit go by another output, “{output_name(study, own.output)}”."
            )
            links.link("concepts", target=own.output, eps=None).show("Explain that one", "undo")
