"""One photo: what the model saw and predicted, its components, and the neurons behind each."""

from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import streamlit as st
from PIL import Image

from fieldmarks.analyses.classes import taken_for
from fieldmarks.analyses.concepts import GroupedRun, grouped_run
from fieldmarks.analyses.discovery import discover
from fieldmarks.analyses.maps import Neuron
from fieldmarks.analyses.neurons import SHOWN_NEURONS, closest_neurons
from fieldmarks.analyses.notes import ClassNotes, class_notes
from fieldmarks.analyses.photo_match import (
    PhotoMatch,
    Region,
    matched_components,
    missing_concepts,
    rival_selection,
)
from fieldmarks.analyses.photos import picture
from fieldmarks.analyses.targets import output_name
from fieldmarks.concepts.recipe import grouping_for
from fieldmarks.drawing import REGION_THRESHOLD, concept_colour, over, overlay
from fieldmarks.models.outputs import readable
from fieldmarks.statistics import percent
from fieldmarks.study.study import UPLOADED, Study
from fieldmarks.ui import charts, links, text, thumbnails
from fieldmarks.ui.context import selection_parameters
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.waiting import need, wait

HOVER_SIDE = 28
LOOK = ("opacity", "threshold", "outline")  # what stays from photo to photo
_WAYS_BACK = {
    "concepts": "the concepts",
    "audit": "the finding",
    "scores": "the scores",
    "compare": "the comparison",
}


def photo_heading(result: GroupedRun, file: str) -> None:
    files, label = result.run.files, readable(result.run.selection.label)
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading(
            label, text.quiet("Your photo" if file.startswith(UPLOADED) else file.rpartition("/")[2])
        )
        if file in files:
            for step, name, icon in ((-1, "Previous", "chevron_left"), (1, "Next", "chevron_right")):
                links.link("image", *LOOK, file=files[(files.index(file) + step) % len(files)]).show(
                    name, icon
                )
        back = links.before_photo() or links.link("concepts")
        back.show(f"Back to {_WAYS_BACK.get(back.page, 'the last page')}", "arrow_back")


def photo_explorer(study: Study, result: GroupedRun, file: str, match: PhotoMatch) -> None:
    notes, regions = class_notes(study, result), match.regions
    component = links.position("component", len(match.concepts))
    chosen = next((region for region in regions if component in region.components), None)
    view, side = st.columns([1, 1.12], gap="medium")
    with side:
        _predictions(study, result, file, match)
        text.say(
            text.bold(f"What speaks for {readable(result.run.selection.label)}."),
            " Click one to see it alone. Under each is its share of the ",
            text.term("relevance"),
            f", from {result.run.selection.recipe.kind_of_map}.",
        )
        tiles = [
            replace(
                tile,
                selected=region is chosen,
                link=links.link(
                    "image", *LOOK, file=file, component=None if region is chosen else region.components[0]
                ),
            )
            for region, tile in zip(regions, _region_tiles(study, file, regions, notes), strict=True)
        ]
        gallery(tiles, key="components", columns=5)
        _missing(study, result, file, match, notes, key="own", columns=5)
    with view:
        _viewer(picture(study, file), [chosen] if chosen else regions, notes)
    if chosen and component is not None:
        _neurons(study, result, file, component, _name(chosen.concept, notes))


def _viewer(photo: Image.Image, regions: list[Region], notes: ClassNotes) -> None:
    plot = st.container(key="wide_photo" if photo.width >= photo.height else None)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        opacity = links.slider("opacity", "Opacity", 100, 70) / 100
        usual = round(REGION_THRESHOLD / 2.55)
        threshold = links.slider("threshold", "Threshold", 95, usual, help="Of a component's own peak.")
        outline = st.toggle("Outline", **links.bound("outline", st.query_params.get("outline") != "False"))
    figure = charts.canvas((photo, 1))
    if regions:
        heats, shares = (
            np.stack([region.heat for region in regions]),
            np.array([region.share for region in regions]),
        )
        colours = [_colour(region.concept) for region in regions]
        fill, lines = overlay(heats, colours, shares, round(threshold * 2.55), photo.size)
        figure = charts.canvas((photo, 1), (fill, opacity), *([(lines, 1)] if outline else []))
        figure.add_trace(_hover(regions, notes))
    with plot:
        charts.show(figure, key="photo", height=520, zoom=True)


def _hover(regions: list[Region], notes: ClassNotes) -> go.Scatter:
    sketches = np.stack(
        [np.asarray(Image.fromarray(region.heat).resize((HOVER_SIDE, HOVER_SIDE))) for region in regions]
    )
    rows, columns = np.nonzero(sketches.max(0) > 8)
    strongest, levels = sketches.argmax(0)[rows, columns], sketches.max(0)[rows, columns]
    texts = [
        f"{charts.label(_name(regions[n].concept, notes))}<br>{level / 255:.0%} of its peak"
        for n, level in zip(strongest.tolist(), levels.tolist(), strict=True)
    ]
    places = {"x": (columns + 0.5) / HOVER_SIDE, "y": (rows + 0.5) / HOVER_SIDE}
    return go.Scatter(**places, mode="markers", marker_opacity=0, hovertext=texts, hoverinfo="text")


def _predictions(study: Study, result: GroupedRun, file: str, match: PhotoMatch) -> None:
    summary, target = match.components.summary, result.run.selection.target
    shown = dict(summary.predictions[: max(3, len(summary.found))]) | {target: summary.probability}
    mismatch = "another class" if file.startswith(UPLOADED) else "misclassified"  # an upload has no label
    text.say(
        text.bold("The model predicts "),
        "" if target in summary.found else text.tag(mismatch, "warning"),
    )
    text.bars(
        (
            output_name(study, output),
            share,
            f"{share:.1%}",
            charts.ACCENT if output == target else charts.MUTED,
        )
        for output, share in shown.items()
    )


def _region_tiles(study: Study, file: str, regions: list[Region], notes: ClassNotes) -> list[Tile]:
    return [
        Tile(
            thumbnails.lit(study, file, region.heat, _colour(region.concept)),
            title=_name(region.concept, notes),
            caption=percent(region.share),
            colour=_colour(region.concept),
        )
        for region in regions
    ]


def _missing(
    study: Study,
    result: GroupedRun,
    file: str,
    match: PhotoMatch,
    notes: ClassNotes,
    *,
    key: str,
    columns: int,
) -> None:
    if missing := wait(missing_concepts, study, result, file, match):
        text.say(text.bold("Missing here"), f", though usual in {readable(result.run.selection.label)}:")
        tiles = [
            thumbnails.concept_cover(
                study,
                result,
                concept,
                notes.name(concept),
                f"usually {percent(result.found.usual_share(concept))}",
            )
            for concept in missing
        ]
        gallery(tiles, key=f"missing-{key}", columns=columns)


def _neurons(study: Study, result: GroupedRun, file: str, component: int, name: str) -> None:
    text.heading("The ", text.term("neuron", "neurons"), f" behind {name}")
    if (found := wait(closest_neurons, study, result.run.selection, file, component)) is None:
        return
    text.hint(
        "Exact CRP maps: the pixels that reach the prediction through each."
        if found.are_exact
        else "One-pass maps: where each adds to the prediction. This model has no rules for exact ones."
    )

    def tile(neuron: Neuron, likeness: float) -> Tile:
        url = thumbnails.drawn(
            study,
            file,
            (result.run.key, neuron),
            lambda photo: over(photo, np.asarray(found.maps.select([neuron]).in_pixels()[0])),
        )
        return Tile(url, title=neuron[0], caption=f"channel {neuron[1]} · {likeness:.0%} alike")

    gallery(list(map(tile, found.maps.neurons, found.likeness)), key="neurons", columns=SHOWN_NEURONS)


def why_misclassified(study: Study, result: GroupedRun, file: str, match: PhotoMatch) -> None:
    """The same photo, explained for the class that the model took it for."""
    output = taken_for(study, file, match.components.summary.found, result.run.selection.target)
    if output is None or output == result.run.selection.target:
        return
    text.heading(f"Why {output_name(study, output)}?")
    rival = rival_selection(study, result.run.selection, file, output)
    if not rival.only and not wait(discover, study, rival, button="Find that class's concepts"):
        return
    theirs = need(grouped_run, study, rival, grouping_for(rival.recipe))
    their_match = need(matched_components, study, theirs, file)
    notes = class_notes(study, theirs)
    text.hint(
        "The components that speak for that prediction",
        "." if rival.only else f", named by the concepts of {readable(rival.label)}.",
    )
    tiles = _region_tiles(study, file, their_match.regions, notes)
    gallery([replace(tile, title="") for tile in tiles] if rival.only else tiles, key="rival", columns=10)
    if not rival.only:
        _missing(study, theirs, file, their_match, notes, key="rival", columns=10)
        links.link("concepts", **selection_parameters(rival), eps=None, min_size=None).show(
            "See that class's concepts", "arrow_forward"
        )


def _name(concept: int | None, notes: ClassNotes) -> str:
    return "Unfamiliar" if concept is None else notes.name(concept)


def _colour(concept: int | None) -> str:
    return concept_colour(-1 if concept is None else concept)
