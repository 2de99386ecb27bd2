"""A class's explanations against the annotated features."""

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from fieldmarks.analyses import scoring
from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.discovery import component_pixels
from fieldmarks.analyses.features import masks
from fieldmarks.analyses.map_kinds import exact_support
from fieldmarks.analyses.notes import ClassNotes, class_notes
from fieldmarks.drawing import concept_colour
from fieldmarks.scores.matrix import Matrix
from fieldmarks.scores.protocol import Score
from fieldmarks.study.study import Study
from fieldmarks.tables import write_csv
from fieldmarks.ui import charts, links, text, thumbnails
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.views.concept_rows import no_concepts, note_button
from fieldmarks.ui.waiting import in_background, need, wait

CELL_PHOTOS = 8


def matrix_view(study: Study, result: GroupedRun, source: str) -> None:
    scores = need(scoring.score_components, study, result.run.selection, source)
    if result.found.why_none:
        no_concepts(result)
        return
    matrix, notes = scores.matrix(result.run, result.found), class_notes(study, result)
    concepts, features = range(len(matrix.iou)), matrix.features
    best = np.unravel_index(np.nan_to_num(matrix.iou).argmax(), matrix.iou.shape)
    row, column = links.position("concept", len(concepts)), links.position("feature", len(features))
    row, column = (int(best[0]), int(best[1])) if row is None or column is None else (row, column)
    text.hint(
        "Which concept sits on which ",
        text.term("feature"),
        "? Each cell is their mean ",
        text.term("IoU"),
        ". Click one to see its photos.",
    )
    rows = [notes.name(concept) + (" ⊕" if concept in matrix.joins else "") for concept in concepts]
    columns = [feature + (" ÷" if feature in matrix.splits else "") for feature in features]
    figures = [[f"{iou:.2f}" if iou >= 0.005 else "" for iou in values] for values in matrix.iou]
    figure = charts.heatmap(matrix.iou, rows, columns, figures=figures, marked=(row, column))
    if cell := charts.clicked_cell(figure, key="matrix", height=70 + 38 * len(rows)):
        links.change(concept=cell[0], feature=cell[1])
        st.rerun()
    text.heading(text.dot(concept_colour(row)), f"{notes.name(row)} and {features[column]}", level=3)
    gallery(need(_cell_tiles, study, result, scores, source, row, column), key="cell", columns=CELL_PHOTOS)
    text.hint("The component is lit, and the feature is outlined in white.")
    _suggestions(study, result, matrix, notes)
    table = [
        {
            "concept": notes.name(c),
            "feature": f,
            "iou": None if np.isnan(iou := matrix.iou[c, n]) else round(iou, 4),
        }
        for c in concepts
        for n, f in enumerate(features)
    ]
    _csv_button(table, "matrix.csv")


def _cell_tiles(
    study: Study, result: GroupedRun, scores: scoring.ComponentScores, source: str, concept: int, feature: int
) -> list[Tile]:
    labels = result.found.labels[[result.run.files.index(file) for file in scores.files]]
    iou = np.where(labels == concept, np.nan_to_num(scores.iou[:, :, feature], nan=-1), -1)
    tiles = []
    for image in np.argsort(-iou.max(1), kind="stable")[:CELL_PHOTOS].tolist():
        file, component = scores.files[image], int(iou[image].argmax())
        if iou[image, component] >= 0:
            mask = masks(study, source, file).unpacked()[scores.features[feature]]
            url = thumbnails.lit(
                study,
                file,
                component_pixels(study, result.run, file)[component],
                concept_colour(concept),
                mask=mask,
            )
            tiles.append(
                Tile(
                    url,
                    links.link("image", file=file, component=component),
                    caption=f"IoU {iou[image, component]:.2f}",
                    hint=file,
                )
            )
    return tiles


def _suggestions(study: Study, result: GroupedRun, matrix: Matrix, notes: ClassNotes) -> None:
    names, remarks = st.columns(2, gap="large")
    with names.container(gap="xsmall"):
        text.heading("Suggested names", level=3)
        for concept in range(len(matrix.iou)):
            with st.container(horizontal=True, vertical_alignment="center"):
                name = matrix.suggested_name(concept)
                text.say(
                    text.dot(concept_colour(concept)),
                    f"{notes.name(concept)}: ",
                    text.bold(name) if name else "on no annotated feature",
                )
                note_button(study, result, notes, concept, name or "")
    with remarks.container(gap="xsmall"):
        text.heading("Joined and split", level=3)
        for concept, features in matrix.joins.items():
            text.say(f"⊕ {notes.name(concept)} joins {text.few(features)}.")
        for feature, concepts in matrix.splits.items():
            text.say(f"÷ {feature} is split over {text.few([notes.name(concept) for concept in concepts])}.")
        if not (matrix.joins or matrix.splits):
            text.hint("No concept joins features, and no feature is split.")


def features_view(study: Study, result: GroupedRun, source: str) -> None:
    score = need(scoring.score_components, study, result.run.selection, source).score
    ranked = sorted(score.features.items(), key=lambda entry: entry[1].iou.mean)
    used = [name for name, one in reversed(ranked) if one.used]
    if used or score.unused:
        text.callout(
            *(("The model uses: ", text.bold(text.few(used, 10)), ". ") if used else ()),
            *(("It seems not to use: ", text.bold(text.few(score.unused, 10)), ".") if score.unused else ()),
        )
    text.hint(
        "The best ",
        text.term("IoU"),
        f" of any component with each feature, with its 95% interval. The mean is {score.iou:.3f}; by ",
        text.term("chance"),
        f" it would be {score.chance:.3f}.",
    )
    rows, estimates = list(range(len(ranked))), [one.iou for _, one in ranked]
    figure = go.Figure(
        go.Bar(
            y=rows,
            x=[one.mean for one in estimates],
            orientation="h",
            name="Components",
            marker_color=charts.ACCENT,
            error_x=_interval(estimates),
            hovertemplate="%{x:.3f}",
        )
    )
    figure.add_scatter(
        y=rows,
        x=[one.chance for _, one in ranked],
        mode="markers",
        name="Chance",
        marker={"color": "#E69F00", "symbol": "diamond", "size": 10},
        hovertemplate="%{x:.3f}",
    )
    figure.update_yaxes(
        tickvals=rows,
        ticktext=[f"{charts.label(name)} ({one.images})" for name, one in ranked],
        automargin=True,
    )
    charts.show(
        figure.update_xaxes(title="IoU", automargin=True), key="features", height=90 + 32 * len(ranked)
    )
    text.hint(
        f"Scored on {text.count(score.images, 'photo')}; in brackets, those in which the feature is visible. "
        f"A component counts where it passes {score.threshold / 255:.0%} of its peak, a level "
        f"chosen on {text.count(score.held_out, 'other photo')}."
    )
    _csv_button(scoring.score_rows(scoring.beside_components(result.run.selection, score, [])), "scores.csv")


def methods_view(study: Study, result: GroupedRun, source: str) -> None:
    arguments = (study, result.run.selection, source)
    text.hint(
        "How well each method's best map covers each feature, against how many maps one has to look through. "
        "DCNE is Fieldmarks' components. Blobs is a control: round spots on the peaks of one "
        "heatmap, which know "
        "no shapes. ICE factorises one layer's activations. CRP-10 is the exact maps of the ten "
        "most relevant "
        "neurons, and the CAM methods give one map for each layer."
    )
    own = need(scoring.score_components, *arguments).score
    chart = st.container()
    others = [wait(scoring.score_controls, *arguments)]
    if not ((support := in_background(exact_support, study)) and support.refusal):
        others.append(wait(scoring.score_maps, *arguments, button="Add exact CRP maps"))
    others.append(wait(scoring.score_cams, *arguments, button="Add the CAM methods"))
    methods = scoring.beside_components(result.run.selection, own, others)
    figure = go.Figure()
    for number, (name, method) in enumerate(methods.items()):
        marker = {"size": 13, "color": concept_colour(number), "symbol": number}
        figure.add_scatter(
            x=[method.maps],
            y=[method.score.iou.mean],
            name=name,
            mode="markers",
            marker=marker,
            error_y=_interval([method.score.iou]),
            hovertemplate="%{y:.3f} with %{x} maps",
        )
    with chart:
        charts.show(
            figure.update_xaxes(
                title="Maps per photo", type="log", tickvals=[1, 3, 10, 30, 100, 300, 1000], automargin=True
            ).update_yaxes(title="Mean IoU", rangemode="tozero", automargin=True),
            key="methods",
            height=320,
        )
    features = next(iter(methods.values())).score.features
    rows = [
        [name, *(f"{method.score.features[name].iou.mean:.3f}" for method in methods.values())]
        for name in features
    ]
    text.table(
        ["Feature", *methods],
        [
            [text.bold("Mean"), *(text.bold(f"{method.score.iou.mean:.3f}") for method in methods.values())],
            *rows,
        ],
    )
    _csv_button(scoring.score_rows(methods), "methods.csv")

    text.heading("How many components and neurons does it take?")
    if swept := wait(scoring.sweep, *arguments, button="Run the paper's two sweeps"):
        sweeps = swept.scores
        top = 1.05 * max(score.iou.high for scores in sweeps.values() for score in scores.values())
        for column, (name, scores) in zip(st.columns(2, gap="large"), sweeps.items(), strict=True):
            with column:
                charts.show(_sweep(name, scores).update_yaxes(range=[0, top]), key=name, height=280)
        table = [
            {"setting": name, "value": value, **vars(score.iou)}
            for name, scores in sweeps.items()
            for value, score in scores.items()
        ]
        _csv_button(table, "sweeps.csv")


def _sweep(name: str, scores: dict[int, Score]) -> go.Figure:
    estimates = [score.iou for score in scores.values()]
    figure = go.Figure(
        go.Scatter(
            x=list(scores),
            y=[one.mean for one in estimates],
            line_color=charts.ACCENT,
            error_y=_interval(estimates),
            hovertemplate="%{y:.3f}<extra></extra>",
        )
    )
    return figure.update_xaxes(title=name.title(), tickvals=list(scores), automargin=True).update_yaxes(
        title="Mean IoU", automargin=True
    )


def _interval(estimates: list) -> dict[str, object]:
    sides = {
        "array": [one.high - one.mean for one in estimates],
        "arrayminus": [one.mean - one.low for one in estimates],
    }
    return {**sides, "color": charts.GREY, "thickness": 1.5}


def _csv_button(rows: list, name: str) -> None:
    st.download_button(
        "Download as CSV",
        write_csv(rows),
        name,
        "text/csv",
        key=name,
        icon=":material/download:",
        on_click="ignore",
        size="small",
    )
