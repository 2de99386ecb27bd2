"""A study's classes, and its own settings."""

import io
from dataclasses import replace

import streamlit as st

from fieldmarks.concepts.recipe import grouping_for
from fieldmarks.errors import FieldmarksError
from fieldmarks.jobs import queue
from fieldmarks.models.outputs import readable
from fieldmarks.models.spec import DEMO
from fieldmarks.reports.bundle import export_study
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.views.concept_rows import shortcut_tags
from fieldmarks.ui.waiting import in_background, job_for, may_change, show_job
from fieldmarks.workflow.checking import check_study
from fieldmarks.workflow.concepts import findings
from fieldmarks.workflow.discovery import stored_run
from fieldmarks.workflow.opening import move_weights
from fieldmarks.workflow.study import Study
from fieldmarks.workflow.survey import ClassSummary, guesses_so_far, summarise_classes, survey

VERDICT_TONES: dict[str, text.Tone] = {
    "ok": "good",
    "warning": "warning",
    "unsupported": "bad",
    "failed": "bad",
    "skipped": "plain",
}
PAGE_SIZE = 42


def study_heading(study: Study) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading(study.record.title, level=1)
        st.download_button(
            "Export",
            lambda: _exported(study),
            "study.fieldmarks",
            "application/zip",
            icon=":material/download:",
            on_click="ignore",
            help="One file with the results so far. It opens elsewhere without the model or the photos.",
        )
        if may_change() and st.button("Manage", icon=":material/tune:"):
            _manage(study)
    catalogue, seen = study.catalogue, study.record.preprocessing
    fit = "cropped" if seen.fit == "crop" else "squashed"
    text.hint(
        f"{text.count(len(catalogue.labels), 'photo')} · {catalogue.collection.layout} · "
        f"{study.record.model.architecture} · {fit} to {seen.size} px"
    )


def _exported(study: Study) -> bytes:
    export_study(study, content := io.BytesIO())
    return content.getvalue()


@st.dialog("Manage the study")
def _manage(study: Study) -> None:
    title = st.text_input("Title", study.record.title, max_chars=200)
    weights = study.record.model.weights and st.text_input(
        "Checkpoint", study.record.model.weights, help="Change it if the file has moved."
    )
    text.hint(f"Photos: {study.record.images}")
    if study.has_model and study.record.model.architecture != DEMO:
        links.Link("studies", {"like": study.id}).show(
            "Open it with other preprocessing or class names", "edit"
        )
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        saves = st.button("Save", type="primary")
        deletes = st.button(
            "Delete the study",
            type="tertiary",
            help="It moves, with its notes, to the trash folder among your data.",
        )
    if deletes:
        study.delete()
        links.Link("studies").follow()
    if saves:
        try:
            if weights and weights != study.record.model.weights:
                move_weights(study, weights)
        except FieldmarksError as error:
            text.callout(error, tone="bad")
            return
        study.change(lambda record: replace(record, title=title.strip() or record.title))
        st.rerun()


def background_work(study: Study) -> None:
    """The predictions and the model check start by themselves, and step aside for other work."""
    is_surveyed = in_background(survey, study) is not None
    check = in_background(check_study, study) if is_surveyed else None
    if check:
        with st.container(horizontal=True, vertical_alignment="center"):
            text.callout(
                check.headline,
                *(f"\n{found.name}: {found.text}" for found in check.problems),
                tone=VERDICT_TONES[check.verdict],
            )
            links.link("check").show("See the check", "fact_check")
    elif (job := job_for(check_study if is_surveyed else survey, study)) and job.state != "done":
        show_job(job)


def class_gallery(study: Study) -> None:
    summaries = list(summarise_classes(study).values())
    if not summaries:
        text.hint("These photos have no labels, so they are grouped by what the model predicts.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        text.say("Choose a class to see what the model looks at.")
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
    gallery([_tile(study, summary, summary.label in working) for summary in shown], key="classes", width=170)
    if not shown:
        text.hint("No class has that name.")
    _remarks(study, shown)


def _tile(study: Study, summary: ClassSummary, is_working: bool) -> Tile:
    status = "working" if is_working else ""
    if not status and (run := stored_run(study, summary.label)):
        result = findings(study, run.selection, grouping_for(run.selection.recipe))
        count = text.count(len(result.found.concepts), "concept")
        status = "possible shortcut" if shortcut_tags(study, result) else count
    facts = [text.count(len(summary.files), "photo")]
    if summary.accuracy is not None and summary.target:
        guessed = summary.target.reason == "most predicted"
        facts.append(
            f"{summary.accuracy:.0%} "
            f"{study.record.outputs.names[summary.target.output] if guessed else 'right'}"
        )
    cover = next(iter(summary.predictions), summary.files[0])
    return Tile(
        thumbnails.plain(study, cover),
        links.class_link("concepts", summary.label),
        readable(summary.label),
        " · ".join(facts),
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
    if problems := [guess.problem for guess in guesses_so_far(study).values() if guess.problem]:
        with st.expander(f"{text.count(len(problems), 'photo')} can't be read, and will be skipped"):
            text.say("\n".join(problems[:200]))
