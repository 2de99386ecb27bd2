"""One photo: what the model saw and predicted, its components, and the neurons behind each."""

from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import streamlit as st
from PIL import Image

from fieldmarks.analyses.classes import taken_for
from fieldmarks.analyses.comparing import PhotoMatch, match_photo, rival_selection
from fieldmarks.analyses.concepts import GroupedRun, grouped_run
from fieldmarks.analyses.discovery import discover, image_maps
from fieldmarks.analyses.notes import ClassNotes, class_notes
from fieldmarks.analyses.photos import picture
from fieldmarks.concepts.recipe import grouping_for
from fieldmarks.drawing import REGION_THRESHOLD, concept_colour, over, overlay
from fieldmarks.models.outputs import readable
from fieldmarks.statistics import percent
from fieldmarks.study.study import UPLOADED, Study
from fieldmarks.ui import charts, links, text, thumbnails
from fieldmarks.ui.context import selection_parameters
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.waiting import need, wait

SHOWN_NEURONS = 8


def photo_heading(result: GroupedRun, file: str) -> None:
    files, label = result.run.files, readable(result.run.selection.label)
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading(
            label, text.quiet("Your photo" if file.startswith(UPLOADED) else file.rpartition("/")[2])
        )
        if file in files:
            for step, name, icon in ((-1, "Previous", "chevron_left"), (1, "Next", "chevron_right")):
                links.link("image", file=files[(files.index(file) + step) % len(files)]).show(name, icon)
        links.link("concepts").show("Back to the concepts", "arrow_back")


def photo_explorer(study: Study, result: GroupedRun, file: str, match: PhotoMatch) -> None:
    notes, pixels = class_notes(study, result), match.components.pixels
    chosen = links.position("component", len(pixels))
    view, side = st.columns([1, 1.12], gap="medium")
    with side:
        _predictions(study, result, file, match)
        text.say(
            text.bold("Its "),
            text.term("component", "components"),
            f" for {readable(result.run.selection.label)}. Click one to see it alone. "
            "Under each is its share of the ",
            text.term("relevance"),
            ".",
        )
        tiles = _component_tiles(study, file, match, notes)
        tiles = [
            replace(
                tile,
                selected=number == chosen,
                link=links.link("image", file=file, component=None if number == chosen else number),
            )
            for number, tile in enumerate(tiles)
        ]
        gallery(tiles, key="components", columns=5)
        _missing(study, result, match, notes, key="own", columns=5)
    with view:
        _viewer(picture(study, file), match, notes, chosen)
    if chosen is not None:
        _neurons(study, result, file, match, chosen)


@st.fragment
def _viewer(photo: Image.Image, match: PhotoMatch, notes: ClassNotes, chosen: int | None) -> None:
    plot = st.container()
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        opacity = st.slider("Opacity", 0, 100, 70, 5, "%d%%", key="opacity") / 100
        threshold = st.slider(
            "Threshold",
            0,
            95,
            round(REGION_THRESHOLD / 2.55),
            5,
            "%d%%",
            key="threshold",
            help="Of a component's own peak.",
        )
        outline = st.toggle("Outline", True, key="outline")
    numbers = list(range(len(match.concepts))) if chosen is None else [chosen]
    pixels, colours = (
        match.components.pixels[numbers],
        [_colour(match.concepts[number]) for number in numbers],
    )
    shares = match.components.summary.shares[numbers]
    fill, lines = overlay(pixels, colours, shares, round(threshold * 2.55), photo.width)
    figure = charts.canvas((photo, 1), (fill, opacity), *([(lines, 1)] if outline else []))
    with plot:
        charts.show(figure.add_trace(_hover(match, notes, numbers)), key="photo", height=520, zoom=True)


def _hover(match: PhotoMatch, notes: ClassNotes, numbers: list[int]) -> go.Scatter:
    sketches = match.components.summary.sketches[numbers]
    rows, columns = np.nonzero(sketches.max(0) > 8)
    strongest, levels = sketches.argmax(0)[rows, columns], sketches.max(0)[rows, columns]
    texts = [
        f"{charts.label(_name(match.concepts[numbers[n]], notes))}<br>component {numbers[n] + 1}, "
        f"{level / 255:.0%} of its peak"
        for n, level in zip(strongest.tolist(), levels.tolist(), strict=True)
    ]
    side = sketches.shape[1]
    return go.Scatter(
        x=(columns + 0.5) / side,
        y=(rows + 0.5) / side,
        mode="markers",
        marker_opacity=0,
        hovertext=texts,
        hoverinfo="text",
    )


def _predictions(study: Study, result: GroupedRun, file: str, match: PhotoMatch) -> None:
    summary, target, names = match.components.summary, result.run.selection.target, study.record.outputs.names
    shown = dict(summary.predictions[: max(3, len(summary.found))]) | {target: summary.probability}
    mismatch = "another class" if file.startswith(UPLOADED) else "misclassified"  # an upload has no label
    text.say(
        text.bold("The model predicts "),
        "" if target in summary.found else text.tag(mismatch, "warning"),
    )
    text.bars(
        (names[output], share, f"{share:.1%}", charts.ACCENT if output == target else charts.MUTED)
        for output, share in shown.items()
    )


def _component_tiles(study: Study, file: str, match: PhotoMatch, notes: ClassNotes) -> list[Tile]:
    parts = zip(match.components.pixels, match.concepts, match.components.summary.shares, strict=True)
    return [
        Tile(
            thumbnails.lit(study, file, heat, _colour(concept)),
            title=_name(concept, notes),
            caption=percent(share),
            colour=_colour(concept),
        )
        for heat, concept, share in parts
        if share > 0
    ]


def _missing(
    study: Study, result: GroupedRun, match: PhotoMatch, notes: ClassNotes, *, key: str, columns: int
) -> None:
    def caption(concept: int) -> str:
        return f"{percent(match.missing[concept])}, usually {percent(result.found.usual_share(concept))}"

    if match.missing:
        text.say(
            text.bold("Missing or faint here"), f", though usual in {readable(result.run.selection.label)}:"
        )
        tiles = [
            thumbnails.concept_cover(study, result, concept, notes.name(concept), caption(concept))
            for concept in match.missing
        ]
        gallery(tiles, key=f"missing-{key}", columns=columns)


def _neurons(study: Study, result: GroupedRun, file: str, match: PhotoMatch, component: int) -> None:
    text.heading("The ", text.term("neuron", "neurons"), f" behind component {component + 1}")
    if (maps := wait(image_maps, study, result.run.selection, file)) is None:
        return
    likeness = match.components.summary.similarities[component]
    closest = np.argsort(-likeness, kind="stable")[:SHOWN_NEURONS].tolist()

    def tile(position: int) -> Tile:
        layer, channel = neuron = result.run.neurons[position]
        url = thumbnails.drawn(
            study,
            file,
            (result.run.key, neuron),
            lambda photo: over(photo, np.asarray(maps.select([neuron]).in_pixels()[0])),
        )
        return Tile(url, title=layer, caption=f"channel {channel} · {likeness[position]:.0%} alike")

    gallery([tile(position) for position in closest], key="neurons", columns=SHOWN_NEURONS)


def why_misclassified(study: Study, result: GroupedRun, file: str, match: PhotoMatch) -> None:
    """The same photo, explained for the class that the model took it for."""
    output = taken_for(study, file, match.components.summary.found, result.run.selection.target)
    if output is None or output == result.run.selection.target:
        return
    text.heading(f"Why {study.record.outputs.names[output]}?")
    rival = rival_selection(study, result.run.selection, file, output)
    if not rival.only and not wait(discover, study, rival, button="Find that class's concepts"):
        return
    theirs = need(grouped_run, study, rival, grouping_for(rival.recipe))
    their_match = need(match_photo, study, theirs, file)
    notes = class_notes(study, theirs)
    text.hint(
        "The components that speak for that prediction",
        "." if rival.only else f", named by the concepts of {readable(rival.label)}.",
    )
    tiles = _component_tiles(study, file, their_match, notes)
    gallery([replace(tile, title="") for tile in tiles] if rival.only else tiles, key="rival", columns=10)
    if not rival.only:
        _missing(study, theirs, their_match, notes, key="rival", columns=10)
        links.link("concepts", **selection_parameters(rival), eps=None, min_size=None).show(
            "See that class's concepts", "arrow_forward"
        )


def _name(concept: int | None, notes: ClassNotes) -> str:
    return "Unfamiliar" if concept is None else notes.name(concept)


def _colour(concept: int | None) -> str:
    return concept_colour(-1 if concept is None else concept)
