"""The study and the class that the URL names."""

from dataclasses import asdict

import streamlit as st

from fieldmarks.analyses.classes import summarise_classes
from fieldmarks.analyses.predictions import predict_sample
from fieldmarks.analyses.selection import (
    FIRST_SAMPLE,
    Selection,
    last_selection,
    own_recipe,
    select,
    usual_recipe,
)
from fieldmarks.concepts.clustering import FEWEST_IMAGES
from fieldmarks.concepts.recipe import RECIPES, Grouping, Recipe, named_recipe, recipe_name
from fieldmarks.errors import FieldmarksError
from fieldmarks.exports.format_1 import migrated
from fieldmarks.models.outputs import readable
from fieldmarks.study.catalogue import SPLIT_NAMES, Catalogue, MissingImagesError
from fieldmarks.study.locations import move_images
from fieldmarks.study.model import follow_code
from fieldmarks.study.study import Study
from fieldmarks.tasks.session import Session
from fieldmarks.tasks.task import if_stored
from fieldmarks.ui import links, text
from fieldmarks.ui.waiting import may_change, may_compute, need


def reader() -> Session:
    """Pages only read. What is missing goes to a worker."""
    return Session(computes=False)


def load_study(id: str) -> Study:
    """With its photos as they are now. They are listed again only if one of their folders has changed."""
    study = migrated(Study.load(id, reader()))
    study.catalogue = _catalogue(study, id, study.record.images)
    return study


@st.cache_resource(
    max_entries=8, show_spinner="Listing the photos", validate=lambda one: one.collection.is_current()
)
def _catalogue(_study: Study, id: str, images: str) -> Catalogue:
    return _study.catalogue


def current_study() -> Study:
    if "study" not in st.query_params:
        links.Link("studies").follow()
    return need(follow_code, load_study(st.query_params["study"]))


def current_split(study: Study) -> str | None:
    return study.catalogue.find_split(st.query_params.get("split"))


def split_chooser(study: Study, *, resets: tuple[str, ...] = ()) -> None:
    if splits := study.catalogue.splits:
        names = {"": "All splits"} | {split: f"{SPLIT_NAMES[split].title()} photos" for split in splits}
        links.choose(
            "split", "Split", names, resets=("page", *resets), label_visibility="collapsed", width=190
        )


def class_labels(study: Study) -> dict[str, str]:
    """Each class with the name to show for it. Unlabelled photos have classes once they are predicted."""
    if not study.catalogue.classes:
        need(predict_sample, study)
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
    return need(_usual_selection, study, label, recipe)


def _usual_selection(study: Study, label: str, recipe: Recipe | None = None) -> Selection:
    """As the class was last explored, or else its first sample."""
    last, split = last_selection(study, label), current_split(study)
    if (
        recipe is None
        and (own := own_recipe(study, label))
        and not (last and recipe_name(last.recipe) == own)
    ):
        recipe = RECIPES[own][0]
    if (
        last
        and recipe in (None, last.recipe)
        and split in (None, last.split)
        and study.record.targets.get(label, last.target) == last.target
    ):
        is_trial = last.limit is not None and last.limit < FEWEST_IMAGES
        if not (is_trial and may_compute(study)):
            return last
    recipe = recipe or (last.recipe if last else RECIPES[usual_recipe(study, label)][0])
    return select(study, label, target=None, limit=FIRST_SAMPLE, recipe=recipe, split=split)


def current_selection(study: Study, label: str) -> tuple[Selection, Grouping]:
    if "photos" not in st.query_params:
        links.change(**selection_parameters(usual_selection(study, label)))
    counts = {name: links.number(name, int) for name in ("neurons", "components", "min_size")}
    name, rules = (
        st.query_params.get("recipe") or need(usual_recipe, study, label),
        st.query_params.get("rules"),
    )
    recipe, grouping = named_recipe(name, rules=rules, eps=links.number("eps", float), **counts)
    limit = None if st.query_params["photos"] == "all" else links.number("photos", int)
    return need(
        select,
        study,
        label,
        target=links.number("target", int),
        limit=limit,
        recipe=recipe,
        split=current_split(study),
    ), grouping


def selection_parameters(selection: Selection) -> dict[str, object]:
    name = recipe_name(selection.recipe)
    own, usual = asdict(selection.recipe), asdict(RECIPES[name][0])
    parameters = {
        key: own[key] if own[key] != usual[key] else None for key in ("rules", "neurons", "components")
    }
    basics = {
        "class": selection.label,
        "target": selection.target,
        "photos": selection.limit or "all",
        "split": selection.split,
    }
    return {**basics, "recipe": name, **parameters}


def class_heading(study: Study, *, level: int = 1) -> tuple[Selection, Grouping]:
    """The class's name and a way to switch to another."""
    labels = class_labels(study)
    label = current_label(study, labels)
    selection = None if "photos" in st.query_params else if_stored(_usual_selection, study, label)
    if selection:  # before the controls are drawn, which show its split
        links.change(**selection_parameters(selection))
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading(labels[label], level=level)
        links.change(**{"class": label})
        resets = (*(name for name in links.KEPT[2:] if name != "split"), "concept", "feature", "file", "page")
        links.choose("class", "Class", labels, resets=resets, label_visibility="collapsed", width=260)
        split_chooser(study, resets=("concept", "eps"))
    return current_selection(study, label)


def repair_form(error: Exception) -> None:
    """Where a failure has a remedy, offer it."""
    if isinstance(error, MissingImagesError) and may_change() and "study" in st.query_params:
        with st.form("moved"):
            path = st.text_input("Where are the photos now?")
            if st.form_submit_button("Use this folder", type="primary") and path.strip():
                move_images(Study.load(st.query_params["study"], reader()), path)
                st.rerun()
