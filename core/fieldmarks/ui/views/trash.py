"""Deleted studies, and restoring them."""

import streamlit as st

from fieldmarks.study.trash import Deleted, deleted_studies, restore_study
from fieldmarks.ui import links, text
from fieldmarks.ui.context import reader


def deleted_list() -> None:
    if deleted := deleted_studies():
        with st.expander(f"Deleted studies ({len(deleted):,})", icon=":material/delete:"):
            for one in deleted:
                restore_row(one)


def restore_row(deleted: Deleted) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        text.say(text.bold(deleted.title), text.quiet(f"deleted {text.moment(deleted.time)}"))
        if st.button("Restore", key=f"restore:{deleted.folder.parent.name}", icon=":material/undo:"):
            links.Link("audit", {"study": restore_study(deleted, reader()).id}).follow()
