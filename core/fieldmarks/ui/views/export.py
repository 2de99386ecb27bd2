"""Sending a study: what the file will hold is settled, and said, before it is written."""

import io
from contextlib import suppress

import streamlit as st

from fieldmarks.errors import FieldmarksError
from fieldmarks.exports.archive import write_export
from fieldmarks.exports.contents import Contents, complete_contents, has_photos, stored_contents
from fieldmarks.study.study import Study
from fieldmarks.ui import dialogs, text
from fieldmarks.ui.context import load_study, reader
from fieldmarks.ui.failures import in_place
from fieldmarks.ui.waiting import job_for, may_compute, wait


@dialogs.dialog("Export the study")
def export_dialog(id: str) -> None:
    study = Study.load(id, reader())
    with suppress(FieldmarksError):
        study = load_study(id)
    text.hint(
        "One file with the results so far, and with your names, notes and decisions. It opens elsewhere "
        "without the model or the photos."
    )
    if not has_photos(study):
        text.hint("Its photos are out of reach, so it holds what was stored when they were last seen.")
    elif may_compute(study) and _is_completing(study):
        return
    with st.spinner("Gathering the results"):
        contents = stored_contents(study)
    if contents.missing:
        lacking = (f"\n• {part}" for part in contents.missing)
        text.callout("Your notes and decisions go with it, but the file will lack:", *lacking, tone="warning")
    st.download_button(
        "Download it all the same" if contents.missing else "Download",
        lambda: _written(study, contents),
        text.file_name(study.record.title, "fieldmarks"),
        "application/zip",
        type="secondary" if contents.missing else "primary",
        icon=":material/download:",
        on_click="ignore",
    )


def _is_completing(study: Study) -> bool:
    with in_place():
        if wait(complete_contents, study, whole=True) is None:
            return bool((job := job_for(complete_contents, study)) and job.is_active)
    return False


def _written(study: Study, contents: Contents) -> bytes:
    write_export(study, contents, content := io.BytesIO())
    return content.getvalue()
