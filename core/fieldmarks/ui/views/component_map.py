"""All of a class's components in one scatter, beside the settings that group them."""

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from fieldmarks.analyses.concepts import GroupedRun, layout
from fieldmarks.analyses.notes import ClassNotes, class_notes
from fieldmarks.concepts.recipe import MAX_COMPONENTS
from fieldmarks.drawing import concept_colour
from fieldmarks.statistics import percent
from fieldmarks.study.study import Study
from fieldmarks.ui import charts, links, text, thumbnails
from fieldmarks.ui.gallery import gallery
from fieldmarks.ui.waiting import may_compute

SHOWN_CONCEPTS = 20
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "star", "triangle-down")


def component_map(study: Study, result: GroupedRun) -> None:
    notes = class_notes(study, result)
    plot, settings = st.columns([2.6, 1], gap="medium")
    with settings:
        _grouping_controls(study, result)
        _k_distances(result)
    with plot:
        concepts = text.count(len(result.found.concepts), "concept")
        grouped = f"{(result.found.labels >= 0).mean():.0%} of them fall into {concepts}."
        text.hint(
            "Each point is a ",
            text.term("component"),
            f" of one photo; alike ones lie together. {grouped} Click a point to open its photo.",
        )
        if result.found.why_none:
            text.callout(result.found.why_none)
        with st.spinner("Laying out the components"):
            places = layout(study, result)
        if point := charts.clicked(_scatter(result, notes, places), key="components", height=440, zoom=True):
            links.link("image", file=result.run.files[point[0]], component=point[1]).follow()
    tiles = [
        thumbnails.concept_cover(
            study, result, number, notes.name(number), f"{percent(concept.share)} of relevance"
        )
        for number, concept in enumerate(result.found.concepts[:SHOWN_CONCEPTS])
    ]
    gallery(tiles, key="legend", width=115)


def _scatter(result: GroupedRun, notes: ClassNotes, places: np.ndarray) -> go.Figure:
    labels, files = result.found.labels, result.run.files
    places, shares, figure = places.reshape(*labels.shape, 2), result.found.shares, go.Figure()
    for concept in np.unique(labels).tolist():
        members = (labels == concept) & (shares > 0)
        name = charts.label(notes.name(concept) if concept >= 0 else "Unfamiliar")
        points = np.argwhere(members).tolist()
        figure.add_scatter(
            x=places[members][:, 0],
            y=places[members][:, 1],
            name=name,
            mode="markers",
            customdata=points,
            hovertext=[
                f"{name}<br>{charts.label(files[image].rpartition('/')[2], 60)}" for image, _ in points
            ],
            hoverinfo="text",
            marker={
                "color": concept_colour(concept),
                "size": 5 + 14 * np.sqrt(shares[members]),
                "symbol": SYMBOLS[concept % len(SYMBOLS)] if concept >= 0 else "circle-open",
                "opacity": 0.9 if concept >= 0 else 0.6,
                "line": {"width": 0.5 if concept >= 0 else 1, "color": "#777"},
            },
        )
    return figure.update_xaxes(visible=False).update_yaxes(visible=False)


def _k_distances(result: GroupedRun) -> None:
    distances = np.sort(result.found.k_distances[np.isfinite(result.found.k_distances)])
    if not len(distances):
        return
    figure = go.Figure(
        go.Scatter(
            y=distances, mode="lines", line_color=charts.ACCENT, hovertemplate="%{y:.3f}<extra></extra>"
        )
    )
    figure.add_hline(
        result.found.eps,
        line={"color": "#E69F00", "dash": "dash"},
        annotation_text="eps",
        annotation_position="top left",
    )
    charts.show(
        figure.update_xaxes(visible=False).update_yaxes(automargin=True, showgrid=False),
        key="k-distances",
        height=150,
    )
    text.hint("The k-distance plot: the eps at which each component starts a concept.")


def _grouping_controls(study: Study, result: GroupedRun) -> None:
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
    about = f"{text.TERMS['component']} Changing their number finds them again."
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
