"""The way on from a page that has failed."""

import streamlit as st

from fieldmarks.study.annotations import MissingAnnotationsError
from fieldmarks.study.catalogue import MissingImagesError
from fieldmarks.study.locations import move_images
from fieldmarks.study.study import NoStudyError, Study
from fieldmarks.study.trash import deleted_studies
from fieldmarks.ui import links, text
from fieldmarks.ui.context import reader
from fieldmarks.ui.failures import attempt, in_place, notice
from fieldmarks.ui.views.study_heading import study_actions
from fieldmarks.ui.views.trash import restore_row
from fieldmarks.ui.waiting import may_change


def remedies(error: Exception) -> None:
    id = st.query_params.get("study")
    with in_place():
        if isinstance(error, NoStudyError):
            for deleted in (one for one in deleted_studies() if one.id == id and may_change()):
                restore_row(deleted)
        elif id:
            _for_study(Study.load(id, reader()), error)
    links.Link("studies").show("Back to the studies", "arrow_back")


def _for_study(study: Study, error: Exception) -> None:
    if isinstance(error, MissingImagesError) and may_change():
        with st.form("moved"):
            path = st.text_input("Where are the photos now?")
            if st.form_submit_button("Use this folder", type="primary") and path.strip():
                with attempt("moved"):
                    move_images(study, path)
                    st.rerun()
        notice("moved")
    if isinstance(error, MissingAnnotationsError):
        links.link("scores", view="annotations").show("Choose other annotations", "draw")
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        text.say(text.bold(study.record.title))
        study_actions(study, place="remedy")
