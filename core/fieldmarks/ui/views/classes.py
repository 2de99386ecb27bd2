"""A study's classes as tiles."""

import streamlit as st

from fieldmarks.analyses.classes import ClassSummary, accuracy_lines, summarise_classes
from fieldmarks.analyses.concepts import grouped_run
from fieldmarks.analyses.discovery import stored_run
from fieldmarks.analyses.predictions import predictions_so_far
from fieldmarks.concepts.recipe import grouping_for
from fieldmarks.models.outputs import readable
from fieldmarks.study.study import Study
from fieldmarks.tasks import queue
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.context import current_split, split_chooser
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.views.concept_rows import stored_statements

PAGE_SIZE = 42


def class_gallery(study: Study) -> None:
    summaries = list(summarise_classes(study, current_split(study)).values())
    if not summaries:
        text.hint("These photos have no labels, so they are grouped by what the model predicts.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        text.say("Choose a class to see what the model looks at.")
        split_chooser(study)
        if len(summaries) > 12:
            wanted = st.text_input(
                "Find a class", placeholder="Find a class", label_visibility="collapsed", width=220
            ).casefold()
            summaries = [
                summary
                for summary in summaries
                if wanted in f"{summary.label} {readable(summary.label)}".casefold()
            ]
            if (
                links.choose(
                    "order",
                    "Order",
                    {"usual": "In order", "accuracy": "Least accurate first"},
                    label_visibility="collapsed",
                    width=200,
                )
                == "accuracy"
            ):
                summaries.sort(key=lambda summary: 2 if summary.accuracy is None else summary.accuracy)
        shown = links.paged(summaries, PAGE_SIZE)
    jobs = [job.request for job in queue.all_jobs() if job.is_active and job.request.study == study.id]
    working = {
        request.arguments["selection"]["label"] for request in jobs if "selection" in request.arguments
    }
    gallery([_tile(study, summary, summary.label in working) for summary in shown], key="classes", width=200)
    if not shown:
        text.hint("No class has that name.")
    _remarks(study, shown)


def _tile(study: Study, summary: ClassSummary, is_working: bool) -> Tile:
    status = "working" if is_working else ""
    if not status and (run := stored_run(study, summary.label)):
        result = grouped_run(study, run.selection, grouping_for(run.selection.recipe))
        count = text.count(len(result.found.concepts), "concept")
        status = next(
            (one.kind for one in stored_statements(study, result) if one.kind != "overruled"), count
        )
        status = "spurious concept" if status == "spurious" else status
    facts = accuracy_lines(study, summary) or [text.count(len(summary.files), "photo")]
    cover = next(iter(summary.predictions), summary.files[0])
    return Tile(
        thumbnails.plain(study, cover),
        links.class_link("concepts", summary.label),
        readable(summary.label),
        "\n".join(facts),
        status,
    )


def _remarks(study: Study, shown: list[ClassSummary]) -> None:
    reasons = {summary.target.reason for summary in shown if summary.target}
    if "most predicted" in reasons:
        text.hint(
            "Where a class's name isn't one of the model's outputs, it is explained for the output that "
            "the model predicts most. You can change that in the class's settings."
        )
    if "folder order" in reasons:
        text.hint("The model's outputs are taken to follow the classes in alphabetical order.")
    if any(0 < len(summary.predictions) < len(summary.files) for summary in shown):
        text.hint("Accuracy is measured on a sample of each class.")
    if study.catalogue.classes and not study.catalogue.splits and any(summary.by_split for summary in shown):
        text.hint(
            "These photos have no test split. If the model was trained on them, its accuracy "
            "here flatters it."
        )
    if problems := [one.problem for one in predictions_so_far(study).values() if one.problem]:
        with st.expander(f"{text.count(len(problems), 'photo')} can't be read, and will be skipped"):
            text.say("\n".join(problems[:200]))
