"""A class's concepts."""

import streamlit as st

from fieldmarks.ui import links
from fieldmarks.ui.context import class_heading, current_study
from fieldmarks.ui.views import class_settings
from fieldmarks.ui.views.class_photos import class_photos
from fieldmarks.ui.views.class_run import class_concepts, sample_line
from fieldmarks.ui.views.component_map import component_map
from fieldmarks.ui.views.concept_detail import concept_detail
from fieldmarks.ui.views.concept_rows import concept_list
from fieldmarks.ui.views.model_check import recipe_notice
from fieldmarks.ui.views.report import report
from fieldmarks.ui.views.shortcuts import shortcut_ranking
from fieldmarks.ui.views.word_search import expected_marks

VIEWS = {
    "concepts": ("Concepts", concept_list),
    "shortcuts": ("Is it cheating?", shortcut_ranking),
    "expected": ("Expected field marks", expected_marks),
    "map": ("Grouping", component_map),
    "photos": ("Photos", class_photos),
    "report": ("Report", report),
}

study = current_study()
selection, grouping = class_heading(study)
sample_line(study, selection)
with st.container(horizontal=True, vertical_alignment="center"):
    view = links.views({name: title for name, (title, _) in VIEWS.items()}, resets=("concept", "page"))
    st.space("stretch")
    class_settings.controls(study, selection)
result = class_concepts(study, selection, grouping)
recipe_notice(study, selection.recipe)
if (concept := links.position("concept", len(result.found.concepts))) is not None:
    concept_detail(study, result, concept)
else:
    VIEWS[view][1](study, result)
