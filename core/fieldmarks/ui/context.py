"""The study and the class that the URL names."""

from dataclasses import asdict

import streamlit as st

from fieldmarks.analyses.classes import summarise_classes
from fieldmarks.analyses.last_seen import remember_cover, remember_listing
from fieldmarks.analyses.predictions import predict_sample
from fieldmarks.analyses.selection import (
    FIRST_SAMPLE,
    Selection,
    View,
    last_selection,
    select,
    usual_recipe,
    usual_view,
)
from fieldmarks.concepts.clustering import FEWEST_IMAGES
from fieldmarks.concepts.recipe import RECIPES, Grouping, Recipe, grouping_for, named_recipe, recipe_name
from fieldmarks.errors import FieldmarksError
from fieldmarks.exports.format_1 import migrated
from fieldmarks.models.outputs import readable
from fieldmarks.study.catalogue import SPLIT_NAMES, Catalogue
from fieldmarks.study.model import follow_code
from fieldmarks.study.notes import saved_notes
from fieldmarks.study.study import Study
from fieldmarks.tasks.session import Session
from fieldmarks.tasks.task import if_stored
from fieldmarks.ui import links, text
from fieldmarks.ui.page_store import PageStore
from fieldmarks.ui.photo_watch import watch_photos
from fieldmarks.ui.waiting import may_compute, need

LISTED_STUDIES = 16


def reader() -> Session:
    """Whatever is missing and needs the model goes to a worker."""
    return Session(computes=False, store=PageStore())


def load_study(id: str) -> Study:
    """With its photos as they are now. They are listed again only if one of their folders has changed."""
    study = migrated(Study.load(id, reader()))
    study.catalogue = _catalogue(study, id, study.record.images)
    return study


@st.cache_resource(
    max_entries=LISTED_STUDIES,
    show_spinner="Listing the photos",
    validate=lambda one: one.collection.is_current(),
)
def _catalogue(_study: Study, id: str, images: str) -> Catalogue:
    remember_cover(_study)
    if not _study.is_exported:
        remember_listing(_study)
    return _study.catalogue


def current_study() -> Study:
    if "study" not in st.query_params:
        links.Link("studies").follow()
    watch_photos(study := need(follow_code, load_study(st.query_params["study"])))
    return study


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
        label = next((label for label in labels if known_view(study, label)), None)
    if label is None:
        text.callout("Choose a class first.")
        links.link("classes").show("See the classes", "grid_view")
        st.stop()
    if label not in labels:
        raise FieldmarksError(f"The study has no class {label!r}. Its folder may have been renamed.")
    return label


def usual_selection(study: Study, label: str, recipe: Recipe | None = None) -> Selection:
    return need(opening_view, study, label, recipe)[0]


def known_view(study: Study, label: str) -> View | None:
    """The class's usual view. Where nothing can be computed, the last one will do, whatever its output."""
    if (view := usual_view(study, label)) or may_compute(study):
        return view
    return (last, grouping_for(last.recipe)) if (last := last_selection(study, label)) else None


def opening_view(study: Study, label: str, recipe: Recipe | None = None) -> View:
    """The class's usual view, or else its first sample."""
    view, split = known_view(study, label), current_split(study)
    if view and recipe in (None, view[0].recipe) and split in (None, view[0].split):
        is_trial = (view[0].limit or FEWEST_IMAGES) < FEWEST_IMAGES and not saved_notes(study, label)
        if not (is_trial and may_compute(study)):
            return view
    recipe = recipe or (view[0].recipe if view else RECIPES[usual_recipe(study, label)][0])
    return select(study, label, target=None, limit=FIRST_SAMPLE, recipe=recipe, split=split), grouping_for(
        recipe
    )


def _open_with(view: View) -> None:
    """Spell the view out in the URL, so that the link keeps showing it."""
    asked = {name: st.query_params[name] for name in ("eps", "min_size") if name in st.query_params}
    links.change(**{**view_parameters(*view), **asked})


def current_selection(study: Study, label: str) -> View:
    if "photos" not in st.query_params:
        _open_with(need(opening_view, study, label))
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


def view_parameters(selection: Selection, grouping: Grouping) -> dict[str, object]:
    usual = asdict(grouping_for(selection.recipe))
    tuned = {name: getattr(grouping, name) for name in ("eps", "min_size")}
    return selection_parameters(selection) | {
        name: None if value == usual[name] else value for name, value in tuned.items()
    }


def class_heading(study: Study, *, level: int = 1) -> tuple[Selection, Grouping]:
    """The class's name and a way to switch to another."""
    labels = class_labels(study)
    label = current_label(study, labels)
    if "photos" not in st.query_params and (view := if_stored(opening_view, study, label)):
        _open_with(view)  # before the controls are drawn, which show its split
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading(labels[label], level=level)
        links.change(**{"class": label})
        resets = (*(name for name in links.KEPT[2:] if name != "split"), "concept", "feature", "file", "page")
        links.choose("class", "Class", labels, resets=resets, label_visibility="collapsed", width=260)
        split_chooser(study, resets=("concept", "eps"))
    return current_selection(study, label)
