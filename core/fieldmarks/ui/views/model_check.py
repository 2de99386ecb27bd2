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
from fieldmarks.ui.waiting import in_background, job_for, need, show_job

_TONES: dict[str, text.Tone] = {"warning": "warning", "unsupported": "bad", "failed": "bad"}


def background_work(study: Study) -> None:
    """The predictions and the model check start by themselves, and step aside for other work."""
    work: tuple[Any, ...] = (predict_sample, study)
    if in_background(*work) is not None:
        work = (first_recipe, study)
        if first := in_background(*work):
            work = (check_study, study, RECIPES[first.name][0])
            if check := in_background(*work):
                _notice(check)
    if (job := job_for(*work)) and job.state != "done":
        show_job(job)


def recipe_notice(study: Study, recipe: Recipe) -> None:
    """Another recipe than the study's first has a check of its own."""
    first, recipe = in_background(first_recipe, study), checked_recipe(recipe)
    if first is None or recipe == RECIPES[first.name][0]:
        return
    if check := in_background(check_study, study, recipe):
        _notice(check)
    elif (job := job_for(check_study, study, recipe)) and job.state == "running":
        show_job(job)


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


def _notice(check: ModelCheck) -> None:
    """A pass gets none: above the classes it would read as a verdict on the model."""
    if check.problems:
        with st.container(horizontal=True, vertical_alignment="center"):
            problems = (f"\n{one.name}: {one.text}" for one in check.problems)
            text.callout(text.bold(check.headline), *problems, tone=_TONES[check.verdict])
            links.link("check").show("See the check", "fact_check")
