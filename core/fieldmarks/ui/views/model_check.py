"""The model check: in full, and as a notice where it has found something."""

from typing import Any

import streamlit as st

from fieldmarks.analyses.checking.model import check_study
from fieldmarks.analyses.checking.results import ModelCheck
from fieldmarks.analyses.map_kinds import first_recipe
from fieldmarks.analyses.predictions import predict_sample
from fieldmarks.concepts.recipe import RECIPES, Recipe, checked_recipe, named_recipe
from fieldmarks.study.study import Study
from fieldmarks.ui import links, text
from fieldmarks.ui.waiting import in_background, job_for, need, show_unasked

_TONES: dict[str, text.Tone] = {"warning": "warning", "unsupported": "bad", "failed": "bad"}


def background_work(study: Study) -> None:
    """The predictions and the model check start by themselves, and step aside for other work."""
    work: tuple[Any, ...] = (predict_sample, study)
    check = None
    if in_background(*work) is not None:
        work = (first_recipe, study)
        if first := in_background(*work):
            work = (check_study, study, RECIPES[first.name][0])
            check = in_background(*work)
    _notice(check)
    show_unasked(None if check else job_for(*work))


def recipe_notice(study: Study, recipe: Recipe) -> None:
    """Another recipe than the study's first has a check of its own."""
    first, recipe = in_background(first_recipe, study), checked_recipe(recipe)
    check = job = None
    if (
        first
        and recipe != RECIPES[first.name][0]
        and not (check := in_background(check_study, study, recipe))
    ):
        job = job_for(check_study, study, recipe)
    _notice(check)
    show_unasked(job if job and job.state == "running" else None)


def full_check(study: Study) -> None:
    name = st.query_params.get("recipe") or need(first_recipe, study).name
    recipe = named_recipe(name, rules=st.query_params.get("rules"))[0]
    check = need(check_study, study, recipe)
    text.callout(check.headline, tone=_TONES.get(check.verdict, "plain"))
    text.table(
        ["Test", "Result", "What was found"],
        (
            (text.bold(one.name), text.tag(one.status, _TONES.get(one.status, "plain")), one.text)
            for one in check.checks
        ),
    )


def _notice(check: ModelCheck | None) -> None:
    """A pass gets none: above the classes it would read as a verdict on the model."""
    with st.container(horizontal=True, vertical_alignment="center"):
        if check and check.problems:
            problems = (f"\n{one.name}: {one.text}" for one in check.problems)
            text.callout(text.bold(check.headline), *problems, tone=_TONES[check.verdict])
            links.link("check").show("See the check", "fact_check")
