"""A study's classes as tiles."""

from contextlib import suppress

import streamlit as st

from fieldmarks.analyses.audit.review import Review, review
from fieldmarks.analyses.audit.running import Audit, model_audit
from fieldmarks.analyses.classes import ClassSummary, accuracy_lines, summarise_classes
from fieldmarks.analyses.concepts import grouped
from fieldmarks.analyses.predictions import predictions_so_far
from fieldmarks.errors import FieldmarksError
from fieldmarks.models.outputs import readable
from fieldmarks.study.study import Study
from fieldmarks.tasks import queue
from fieldmarks.tasks.task import if_stored
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.context import current_split, known_view, split_chooser
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.views.word_search import search_box, search_results

PAGE_SIZE = 42


def class_gallery(study: Study) -> None:
    summaries = list(summarise_classes(study, current_split(study)).values())
    if not summaries:
        text.hint("These photos have no labels, so they are grouped by what the model predicts.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        text.say("Choose a class to see what the model looks at.")
        searched = search_box()
        split_chooser(study)
        if len(summaries) > 12 and not searched:
            wanted = links.typed("find", "Find a class").casefold()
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
        shown = [] if searched else links.paged(summaries, PAGE_SIZE)
        links.link("compare").show("Compare", "compare")
    if searched:
        search_results(study, searched)
        return
    audit = None
    with suppress(
        FieldmarksError
    ):  # the annotations have moved, which only pages that need them should report
        audit = model_audit.stored(study)
    gallery(class_tiles(study, shown, review(study, audit or Audit())), key="classes", width=200)
    if not shown:
        text.hint("No class has that name.")
    _remarks(study, shown)


def class_tiles(study: Study, summaries: list[ClassSummary], reviewed: Review) -> list[Tile]:
    jobs = [job.request for job in queue.all_jobs() if job.is_active and job.request.study == study.id]
    working = {
        request.arguments["selection"]["label"] for request in jobs if "selection" in request.arguments
    }
    return [_tile(study, summary, reviewed, summary.label in working) for summary in summaries]


def _tile(study: Study, summary: ClassSummary, reviewed: Review, is_working: bool) -> Tile:
    problems = [finding for finding in reviewed.of(summary.label) if finding.level == "problem"]
    status = "working" if is_working else text.count(len(problems), "problem") if problems else ""
    if (
        not status
        and (view := known_view(study, summary.label))
        and (found := if_stored(grouped, study, *view))
    ):
        status = text.count(len(found.concepts), "concept")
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
    if chosen := [readable(one.label) for one in shown if one.target and one.target.reason == "chosen"]:
        text.hint(f"The right answer was chosen by hand, in the class's settings, for {text.few(chosen)}.")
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
            text.say(text.without_own_folders("\n".join(problems[:200])))
