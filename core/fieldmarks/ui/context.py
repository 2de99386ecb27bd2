"""The study and the class that the URL names."""

from dataclasses import asdict

import streamlit as st

from fieldmarks.concepts.clustering import FEWEST_IMAGES
from fieldmarks.concepts.recipe import RECIPES, Grouping, Recipe, named_recipe, recipe_name
from fieldmarks.errors import FieldmarksError
from fieldmarks.models.outputs import readable
from fieldmarks.ui import links, text
from fieldmarks.ui.waiting import may_change, may_compute, need, remembered_catalogue
from fieldmarks.workflow.catalogue import MissingImagesError
from fieldmarks.workflow.discovery import FIRST_SAMPLE, Selection, last_selection, select
from fieldmarks.workflow.opening import move_images
from fieldmarks.workflow.session import Session
from fieldmarks.workflow.study import Study
from fieldmarks.workflow.survey import summarise_classes, survey


def reader() -> Session:
    """Pages only read. What is missing goes to a worker."""
    return Session(computes=False)


def load_study(id: str) -> Study:
    study = Study.load(id, reader())
    study.catalogue = remembered_catalogue(study, id, study.record.images)
    return study


def current_study() -> Study:
    if "study" not in st.query_params:
        links.Link("studies").follow()
    return load_study(st.query_params["study"])


def class_labels(study: Study) -> dict[str, str]:
    """Each class with the name to show for it. Unlabelled photos have classes once they are predicted."""
    if not study.catalogue.classes:
        need(survey, study)
    labels = list(study.catalogue.classes or summarise_classes(study))
    if not labels:
        raise FieldmarksError("None of this study's photos can be read.")
    names = [readable(label) for label in labels]
    return dict(zip(labels, names if len(set(names)) == len(names) else labels, strict=True))


def current_label(study: Study, labels: dict[str, str]) -> str:
    """The URL's class. Without one, the user picks it, unless a class has been explored already."""
    if (label := st.query_params.get("class")) is None:
        label = next((label for label in labels if last_selection(study, label)), None)
    if label is None:
        text.callout("Choose a class first.")
        links.link("classes").show("See the classes", "grid_view")
        st.stop()
    if label not in labels:
        raise FieldmarksError(f"The study has no class {label!r}. Its folder may have been renamed.")
    return label


def usual_selection(study: Study, label: str, recipe: Recipe | None = None) -> Selection:
    """As the class was last explored, or else its first sample."""
    last = last_selection(study, label)
    if last and recipe in (None, last.recipe) and study.record.targets.get(label, last.target) == last.target:
        is_trial = last.limit is not None and last.limit < FEWEST_IMAGES
        if not (is_trial and may_compute(study)):
            return last
    return need(select, study, label, target=None, limit=FIRST_SAMPLE, recipe=recipe or Recipe())


def current_selection(study: Study, label: str) -> tuple[Selection, Grouping]:
    if "photos" not in st.query_params:
        links.change(**selection_parameters(usual_selection(study, label)))
    counts = {name: links.number(name, int) for name in ("neurons", "components", "min_size")}
    name, rules = st.query_params.get("recipe", "default"), st.query_params.get("rules")
    recipe, grouping = named_recipe(name, rules=rules, eps=links.number("eps", float), **counts)
    limit = None if st.query_params["photos"] == "all" else links.number("photos", int)
    return need(
        select, study, label, target=links.number("target", int), limit=limit, recipe=recipe
    ), grouping


def selection_parameters(selection: Selection) -> dict[str, object]:
    name = recipe_name(selection.recipe)
    own, usual = asdict(selection.recipe), asdict(RECIPES[name][0])
    parameters = {
        key: own[key] if own[key] != usual[key] else None for key in ("rules", "neurons", "components")
    }
    basics = {"class": selection.label, "target": selection.target, "photos": selection.limit or "all"}
    return {**basics, "recipe": None if name == "default" else name, **parameters}


def class_heading(study: Study, *, level: int = 1) -> tuple[Selection, Grouping]:
    """The class's name and a way to switch to another."""
    labels = class_labels(study)
    label = current_label(study, labels)
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading(labels[label], level=level)
        links.change(**{"class": label})
        resets = (*links.KEPT[2:], "concept", "feature", "file", "page")
        links.choose("class", "Class", labels, resets=resets, label_visibility="collapsed", width=260)
    return current_selection(study, label)


def repair_form(error: Exception) -> None:
    """Where a failure has a remedy, offer it."""
    if isinstance(error, MissingImagesError) and may_change() and "study" in st.query_params:
        with st.form("moved"):
            path = st.text_input("Where are the photos now?")
            if st.form_submit_button("Use this folder", type="primary") and path.strip():
                move_images(Study.load(st.query_params["study"], reader()), path)
                st.rerun()
