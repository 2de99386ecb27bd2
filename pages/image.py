"""One photo's components."""

import streamlit as st

from fieldmarks.analyses.photo_match import matched_components
from fieldmarks.ui.context import class_labels, current_label, current_selection, current_study
from fieldmarks.ui.failures import in_place
from fieldmarks.ui.views import detectors, photo
from fieldmarks.ui.views.class_run import class_concepts
from fieldmarks.ui.waiting import need

study = current_study()
result = class_concepts(study, *current_selection(study, current_label(study, class_labels(study))))
file = st.query_params.get("file") or result.run.files[0]
photo.photo_heading(result, file)
match = need(matched_components, study, result, file)
photo.photo_explorer(study, result, file, match)
with in_place():
    photo.why_misclassified(study, result, file, match)
with in_place():
    detectors.behind_photo(study, file, result.run.selection.target)
