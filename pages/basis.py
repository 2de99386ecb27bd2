"""A layer's concept bases."""

import streamlit as st

from fieldmarks.ui import links, text
from fieldmarks.ui.context import class_heading, current_study
from fieldmarks.ui.views import bases, detectors
from fieldmarks.ui.views.class_run import class_concepts

VIEWS = {"detectors": "Detectors", "class": "Behind a class", "quality": "Quality", "learn": "Learn another"}

study = current_study()
current = bases.current_basis(study)
with st.container(horizontal=True, vertical_alignment="center"):
    text.heading("Concept basis", level=1)
    if current:
        bases.basis_chooser(study, *current)
is_learning = bases.running_work(study)
if current is None:
    text.hint(
        "A basis turns a layer into ",
        text.term("detector", "detectors"),
        " that each fire on one kind of patch, across all classes. It is learned from the photos alone.",
    )
    if not is_learning:
        bases.learning_form(study)
    st.stop()

view = links.views(VIEWS, resets=("detector", "page"))
if view == "learn":
    bases.learning_form(study)
elif basis := detectors.browser(study):
    bases.label_detectors(study, basis.bases)
    if (detector := links.position("detector", basis.bases.detectors)) is not None:
        detectors.detector_detail(basis, detector)
    elif view == "class":
        detectors.behind_class(basis, class_concepts(study, *class_heading(study, level=2)))
    elif view == "quality":
        bases.quality(study, basis.bases, basis.which, basis.labelling)
    else:
        detectors.detector_gallery(basis)
