"""Open the demo, start a study, or reopen one."""

import streamlit as st

from fieldmarks.ui import text
from fieldmarks.ui.failures import in_place
from fieldmarks.ui.views import start
from fieldmarks.ui.views.new_study import new_study
from fieldmarks.ui.views.trash import deleted_list
from fieldmarks.ui.waiting import may_change

text.heading("What is wrong with your classifier?", level=1)
text.hint(
    "See the few visual concepts that it uses, learn which are the wrong ones, and repair it, with proof."
)
if may_change():
    existing, new = st.columns([1.15, 1], gap="large")
    with new:
        with in_place():
            new_study()
        start.import_box()
    with existing:
        start.demo_card()
        start.saved()
        deleted_list()
else:
    text.callout("This dashboard is read-only: you can browse what has been computed.")
    start.saved()
