"""Two classes, or two models."""

import streamlit as st

from fieldmarks.ui import links, text
from fieldmarks.ui.context import current_study
from fieldmarks.ui.views import comparison

study = current_study()
with st.container(horizontal=True, vertical_alignment="center"):
    text.heading("Compare", level=1)
    view = links.views({"classes": "Two classes", "models": "Two models"})
if view == "classes":
    comparison.two_classes(study)
else:
    comparison.two_models(study)
