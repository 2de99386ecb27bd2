"""Handing a class's findings to others."""

import streamlit as st

from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.notes import class_notes
from fieldmarks.models.outputs import readable
from fieldmarks.reports.html import render_report, report_parts, reproducing_command, stored_parts
from fieldmarks.study.study import Study
from fieldmarks.ui import text
from fieldmarks.ui.waiting import may_compute, need


def report(study: Study, result: GroupedRun) -> None:
    text.hint(
        "One HTML file that opens anywhere: the concepts with your names and verdicts, the evidence, the "
        "matrix, the model check and the settings."
    )
    arguments = (study, result.run.selection, result.grouping, study.record.annotations)
    parts = need(report_parts, *arguments) if may_compute(study) else stored_parts(*arguments)
    page = need(render_report, study, result, parts)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.download_button(
            "Download the report",
            page,
            text.file_name(f"{study.record.title} {readable(result.run.selection.label)}", "html"),
            "text/html",
            type="primary",
            icon=":material/download:",
            on_click="ignore",
        )
        text.hint(
            f"{len(page) / 1e6:.1f} MB · {len(class_notes(study, result).by_concept)} of "
            f"{text.count(len(result.found.concepts), 'concept')} have a name or a verdict"
        )
    if command := reproducing_command(study, result):
        with st.expander("The same from the command line"):
            st.code(command, "bash", wrap_lines=True)
    with st.container(border=True):
        st.iframe(page, height=720)
