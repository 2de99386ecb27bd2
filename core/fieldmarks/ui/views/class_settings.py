"""Which photos a class is explained on, for which output, and how."""

import numpy as np
import streamlit as st
from PIL import Image

from fieldmarks import demo
from fieldmarks.concepts.recipe import MAX_COMPONENTS, RECIPES, RULE_SETS, Grouping, recipe_name
from fieldmarks.drawing import over
from fieldmarks.jobs.timing import rough_duration
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.context import selection_parameters
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.waiting import job_for, may_compute, wait
from fieldmarks.workflow.concepts import Findings, findings
from fieldmarks.workflow.discovery import FIRST_SAMPLE, Selection, discover, last_selection, preview_pixels
from fieldmarks.workflow.session import if_stored
from fieldmarks.workflow.study import Study
from fieldmarks.workflow.survey import choose_target, class_summary

_CHALLENGE = " · This model cheats on one species. Try “Is it cheating?” on each."


def class_findings(study: Study, selection: Selection, grouping: Grouping) -> Findings:
    """The class's concepts. Until they are there, the page ends with the photos that are finished."""
    if result := wait(
        findings, study, selection, grouping, previews=lambda done: _finished_photos(study, done)
    ):
        return result
    if (job := job_for(discover, study, selection)) and job.is_active:
        text.hint("You can leave this page or close it; the work goes on.")
    if (last := last_selection(study, selection.label)) and last != selection:
        links.link("concepts", **selection_parameters(last)).show("Back to the last result", "undo")
    return st.stop()


def _finished_photos(study: Study, done: tuple) -> None:
    def tile(file: str, key: str) -> Tile:
        def draw(photo: Image.Image) -> Image.Image:
            pixels = preview_pixels(study, key)
            return photo if pixels is None else over(photo, pixels.max(0))

        return Tile(thumbnails.drawn(study, file, key, draw), hint=file)

    gallery([tile(*pair) for pair in list(dict(done).items())[::-1]], key="finished", columns=8)


def sample_line(study: Study, selection: Selection) -> None:
    summary, output = (
        class_summary(study, selection.label, needs_target=False),
        study.record.outputs.names[selection.target],
    )
    total, used = len(summary.files), selection.limit or len(summary.files)
    sample = text.count(total, "photo") if used == total else f"A sample of {used:,} of {total:,} photos"
    guess = (
        summary.target
        if summary.target and summary.target.is_guess and summary.target.output == selection.target
        else None
    )
    text.hint(
        f"{study.record.title} · {sample}, explained for the output “{output}”",
        f": {guess.why}." if guess else "",
        _CHALLENGE if study.record.model.weights == str(demo.WEIGHTS) else "",
    )


def controls(study: Study, selection: Selection) -> None:
    if not may_compute(study):
        return
    total, used = len(class_summary(study, selection.label, needs_target=False).files), selection.limit
    if used and (run := if_stored(discover, study, selection)):
        each = float(np.median([summary.seconds for summary in run.images.values()]))
        with st.popover("Use more photos", icon=":material/add:"):
            for size in sorted(
                {min(total, size) for size in (used + FIRST_SAMPLE, used + 4 * FIRST_SAMPLE, total)}
            ):
                label = (
                    f"{f'All {total:,}' if size == total else f'{size - used} more'} · about "
                    f"{rough_duration(1.3 * each * (size - used))}"
                )
                st.button(
                    label,
                    on_click=links.change,
                    kwargs={"photos": "all" if size == total else size},
                    width="stretch",
                )
    if st.button("Settings", icon=":material/tune:"):
        _settings(study, selection)


@st.dialog("How this class is explained")
def _settings(study: Study, selection: Selection) -> None:
    names, recipe = study.record.outputs.names, selection.recipe
    target = st.selectbox(
        "Model output", range(len(names)), selection.target, lambda number: f"{names[number]} ({number})"
    )
    recipes = {"default": "Default", "paper": "The DCNE paper's"}
    name = st.selectbox(
        "Recipe",
        list(recipes),
        list(recipes).index(recipe_name(recipe)),
        recipes.__getitem__,
        help="The paper's recipe has a fixed eps, which often finds no concept on other data.",
    )
    usual = RECIPES[name][0].rules
    about = (
        "How relevance passes each layer. Gamma and alpha-beta run through zennit-crp, "
        "which is many times slower."
    )
    rules = st.expander("Expert settings").selectbox(
        "Relevance rules",
        RULE_SETS,
        RULE_SETS.index(recipe.rules if name == recipe_name(recipe) else usual),
        help=about,
    )
    if st.button("Apply", type="primary"):
        if target != selection.target:
            choose_target(study, selection.label, target)
        links.change(
            target=target,
            recipe=None if name == "default" else name,
            rules=None if rules == usual else rules,
            eps=None,
            concept=None,
        )
        st.rerun()


def grouping_controls(study: Study, result: Findings) -> None:
    found, recipe = result.found, result.run.selection.recipe
    st.number_input(
        "eps",
        0.001,
        step=0.01,
        format="%.3f",
        help=text.TERMS["eps"],
        **links.bound("eps", max(0.001, found.eps)),
    )
    st.number_input(
        "Minimum size", 2, help=text.TERMS["minimum size"], **links.bound("min_size", found.min_size)
    )
    about = f"{text.TERMS['component']} Changing their number reuses the stored maps."
    st.number_input(
        "Components per photo",
        1,
        MAX_COMPONENTS,
        help=about,
        disabled=not may_compute(study),
        **links.bound("components", recipe.components, resets=("eps",)),
    )
    if "eps" in st.query_params or "min_size" in st.query_params:
        st.button(
            "Reset eps and size",
            on_click=links.change,
            kwargs={"eps": None, "min_size": None},
            icon=":material/undo:",
        )
