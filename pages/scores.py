"""A class's explanations against annotated features."""

import streamlit as st

from fieldmarks.ui import links, text
from fieldmarks.ui.context import class_heading, current_study
from fieldmarks.ui.failures import in_place
from fieldmarks.ui.views import annotations, scores
from fieldmarks.ui.views.class_run import class_concepts
from fieldmarks.ui.views.outliner import outliner

SCORED = {"matrix": scores.matrix_view, "features": scores.features_view, "methods": scores.methods_view}
TITLES = {"matrix": "Concepts and features", "features": "Feature coverage", "methods": "Other methods"}

study = current_study()
selection, grouping = class_heading(study)
source = annotations.current_set(study)
with st.container():
    if source is None:
        text.hint(
            "Does the model use the ",
            text.term("feature", "features"),
            " that should matter? Load your annotations, or outline a few.",
        )
with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
    view = links.views(
        {**(TITLES if source else {}), "annotations": "Annotations", "outline": "Outline your own"}
    )
    if view != "outline":
        annotations.set_chooser(study)
if view == "outline":
    outliner(study, selection)
elif source is None:
    annotations.annotation_form(study)
elif view == "annotations":
    annotations.set_controls(study, source)
    with in_place():
        annotations.mask_preview(study, selection, source)
else:
    SCORED[view](study, class_concepts(study, selection, grouping), source)
