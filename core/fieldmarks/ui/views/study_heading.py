"""A study's title, how it is set up, and what can be done with it as a whole."""

import io
from dataclasses import replace

import streamlit as st

from fieldmarks.errors import FieldmarksError
from fieldmarks.exports.archive import export_study
from fieldmarks.models.spec import DEMO
from fieldmarks.study.locations import move_weights
from fieldmarks.study.study import Study
from fieldmarks.ui import links, text
from fieldmarks.ui.waiting import may_change


def study_heading(study: Study) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading(study.record.title, level=1)
        st.download_button(
            "Export",
            lambda: _exported(study),
            "study.fieldmarks",
            "application/zip",
            icon=":material/download:",
            on_click="ignore",
            help="One file with the results so far. It opens elsewhere without the model or the photos.",
        )
        if may_change() and st.button("Manage", icon=":material/tune:"):
            _manage(study)
    catalogue, seen = study.catalogue, study.record.preprocessing
    values = study.record.value_range
    fit = "cropped" if seen.fit == "crop" else "squashed"
    text.hint(
        f"{text.count(len(catalogue.labels), 'photo')} · {catalogue.collection.layout} · "
        f"{study.record.model.architecture} · {fit} to {seen.size_text} px",
        " · multi-label" if study.record.outputs.multi_label else "",
        " · values of {:g} to {:g} in its deep images run from black to white".format(*values)
        if values
        else "",
    )


def _exported(study: Study) -> bytes:
    export_study(study, content := io.BytesIO())
    return content.getvalue()


@st.dialog("Manage the study")
def _manage(study: Study) -> None:
    title = st.text_input("Title", study.record.title, max_chars=200)
    weights = study.record.model.weights and st.text_input(
        "Checkpoint", study.record.model.weights, help="Change it if the file has moved."
    )
    text.hint(f"Photos: {study.record.images}")
    if study.has_model and study.record.model.architecture != DEMO:
        links.Link("studies", {"like": study.id}).show(
            "Open it with other preprocessing or class names", "edit"
        )
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        saves = st.button("Save", type="primary")
        deletes = st.button(
            "Delete the study",
            type="tertiary",
            help="It moves, with its notes, to the trash folder among your data.",
        )
    if deletes:
        study.delete()
        links.Link("studies").follow()
    if saves:
        try:
            if weights and weights != study.record.model.weights:
                move_weights(study, weights)
        except FieldmarksError as error:
            text.callout(error, tone="bad")
            return
        study.change(lambda record: replace(record, title=title.strip() or record.title))
        st.rerun()
