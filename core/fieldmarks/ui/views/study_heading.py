"""A study's title, how it is set up, and what can be done with it as a whole."""

import streamlit as st

from fieldmarks.models.spec import DEMO
from fieldmarks.study.locations import move_weights
from fieldmarks.study.record import StudyRecord
from fieldmarks.study.study import Study
from fieldmarks.study.trash import delete_study
from fieldmarks.ui import dialogs, links, text
from fieldmarks.ui.context import reader
from fieldmarks.ui.views.export import export_dialog
from fieldmarks.ui.waiting import may_change


def study_heading(study: Study) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading(study.record.title, level=1)
        links.link("check").show("Model check", "fact_check")
        study_actions(study)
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


def study_actions(study: Study, *, place: str = "heading") -> None:
    """They need neither the photos nor the model."""
    st.button(
        "Export", key=f"export:{place}", icon=":material/download:", on_click=export_dialog, args=[study.id]
    )
    if may_change():
        st.button(
            "Manage",
            key=f"manage:{place}",
            icon=":material/tune:",
            on_click=_manage,
            args=[study, study.record],
        )


@dialogs.dialog("Manage the study")
def _manage(study: Study, seen: StudyRecord) -> None:
    is_own_file = seen.model.weights and seen.model.architecture != DEMO
    with st.form("manage", border=False):
        title = st.text_input("Title", seen.title, max_chars=200)
        checkpoint = text.without_own_folders(seen.model.weights or "")
        weights = is_own_file and st.text_input(
            "Checkpoint", checkpoint, help="Change it if the file has moved."
        )
        text.hint(f"Photos: {text.without_own_folders(seen.images)}")

        def save(replaces: str) -> None:
            if weights and weights != checkpoint:
                move_weights(study, weights)
            study.rename(title, replaces=replaces)

        dialogs.save_button(save, seen=seen.title, latest=lambda: Study.load(study.id, reader()).record.title)
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
        if study.has_model and seen.model.architecture != DEMO:
            links.Link("studies", {"like": study.id}).show(
                "Open it with other preprocessing or class names", "edit"
            )
        with st.popover("Delete the study", icon=":material/delete:", type="tertiary"):
            text.say(
                "It goes for everyone, with its names, notes and bases. The Studies page can restore it."
            )
            if st.button("Yes, delete it", type="primary"):
                delete_study(study.id)
                links.Link("studies").follow()
