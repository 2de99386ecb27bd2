"""The controls that change how a class is explained."""

import numpy as np
import streamlit as st

from fieldmarks.analyses.classes import class_summary
from fieldmarks.analyses.discovery import discover
from fieldmarks.analyses.map_kinds import exact_support
from fieldmarks.analyses.selection import FIRST_SAMPLE, Selection
from fieldmarks.analyses.targets import choose_target, output_name
from fieldmarks.concepts.recipe import RECIPES, RULE_SETS, recipe_name
from fieldmarks.study.study import Study
from fieldmarks.tasks.task import if_stored
from fieldmarks.tasks.timing import rough_duration
from fieldmarks.ui import dialogs, links
from fieldmarks.ui.waiting import in_background, may_compute


def controls(study: Study, selection: Selection) -> None:
    if not may_compute(study):
        return
    total, used = (
        len(class_summary(study, selection.label, split=selection.split, needs_target=False).files),
        selection.limit,
    )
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
    if (
        selection.recipe.maps != "exact"
        and (support := in_background(exact_support, study))
        and not support.refusal
    ):
        about = "Exact CRP maps reach down to the pixels, and take about thirty times as long."
        exact = {"recipe": "exact", "eps": None, "min_size": None, "concept": None}
        st.button(
            "Redo with exact maps", help=about, on_click=links.change, kwargs=exact, icon=":material/blur_on:"
        )
    st.button("Settings", icon=":material/tune:", on_click=_settings, args=(study, selection))


@dialogs.dialog("How this class is explained")
def _settings(study: Study, selection: Selection) -> None:
    recipe, chosen = selection.recipe, study.record.targets.get(selection.label)
    outputs = range(len(study.record.outputs.names))
    target = st.selectbox(
        "Model output", outputs, selection.target, lambda n: f"{output_name(study, n)} ({n})"
    )
    own = class_summary(study, selection.label, needs_target=False).target
    is_right = (own is None or own.output != target or own.reason != "name") and st.checkbox(
        "Count this output as the class's right answer",
        target == chosen,
        key=f"right_answer-{target}",
        help="Its accuracy and the audit then follow it, for everyone. Otherwise it is only a trial.",
    )
    recipes = {
        "default": "One pass: quick, for any model",
        "exact": "Exact CRP: slower, for CNNs",
        "paper": "The DCNE paper's",
    }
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
        disabled=name == "default",
    )
    if st.button("Apply", type="primary"):
        if is_right or target == chosen:
            choose_target(study, selection.label, target if is_right else None)
        links.change(
            target=target,
            recipe=name,
            rules=None if rules == usual or name == "default" else rules,
            eps=None,
            concept=None,
        )
        dialogs.close()
