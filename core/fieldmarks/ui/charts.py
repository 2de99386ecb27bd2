"""What the Plotly figures have in common."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
import plotly.graph_objects as go
import streamlit as st
from PIL import Image

from fieldmarks.drawing import data_url

ACCENT, MUTED = "#1F9A85", "#9AA0A6"
GREY = "#7D8482"  # it shows in either theme
CELL_WIDTH, LABEL_WIDTH = 38, 150
_SCALE = [[0, "rgba(31,154,133,0.04)"], [1, "rgba(31,154,133,0.8)"]]
_MISTAKES = [[0, "rgba(136,136,136,0.2)"], [0.5, "rgba(230,159,0,0.03)"], [1, "rgba(230,159,0,0.9)"]]


def label(name: str, most: int = 34) -> str:
    """Plotly reads tags in its texts."""
    return escape(name if len(name) <= most else f"{name[: most - 1]}…", quote=False)


def show(figure: go.Figure, *, key: str, height: int, zoom: bool = False, selects: bool = False) -> Any:
    """Returns what the user selected, if it `selects` points."""
    figure.update_layout(
        height=height,
        margin={"l": 0, "r": 0, "t": 8, "b": 0},
        font_size=13,
        template="none",
        legend_title=None,
    )
    buttons = [["zoom2d", "pan2d", "resetScale2d"]] if zoom else []
    config = {
        "displaylogo": False,
        "modeBarButtons": buttons or False,
        "displayModeBar": "hover" if zoom else False,
    }
    if not selects:
        return st.plotly_chart(figure, key=key, config=config)
    return st.plotly_chart(
        figure, key=key, config=config, on_select="rerun", selection_mode="points"
    ).selection


def clicked(figure: go.Figure, *, key: str, height: int, zoom: bool = False) -> list[Any] | None:
    """The `customdata` of the point that was just clicked."""
    # A new key after each click clears the selection, so that the same point can be clicked again.
    turn = st.session_state.get(f"turn:{key}", 0)
    figure.update_layout(clickmode="event+select")
    points = show(figure, key=f"{key}-{turn}", height=height, zoom=zoom, selects=True).points
    if not points or "customdata" not in points[0]:
        return None
    st.session_state[f"turn:{key}"] = turn + 1
    found = points[0]["customdata"]
    return list(found.values() if isinstance(found, dict) else found)


def clicked_cell(figure: go.Figure, *, key: str, height: int) -> list[Any] | None:
    """For a `heatmap`. Where its figures would run into each other, it scrolls sideways."""
    least = LABEL_WIDTH + CELL_WIDTH * len(figure.layout.xaxis.tickvals)
    place = f".st-key-cells-{key}"
    st.html(f"<style>{place} {{ overflow: auto hidden; }} {place} > * {{ min-width: {least}px; }}</style>")
    with st.container(key=f"cells-{key}"):
        return clicked(figure, key=key, height=height)


def heatmap(
    values: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    figures: Sequence[Sequence[str]],
    marked: tuple[int, int] | None = None,
    mistakes: bool = False,
) -> go.Figure:
    """A matrix whose cells give `clicked` their row and column.

    `mistakes` run from 0 to 1, with -1 for the cells of right answers.
    """
    scale = (
        {"zmin": -1, "zmax": 1, "colorscale": _MISTAKES} if mistakes else {"zmin": 0, "colorscale": _SCALE}
    )
    figure = go.Figure(go.Heatmap(z=values, showscale=False, xgap=3, ygap=3, hoverinfo="skip", **scale))
    cells = [(row, column) for row in range(len(rows)) for column in range(len(columns))]
    # A heatmap's own cells can't be selected, so each gets a point.
    figure.add_scatter(
        x=[column for _, column in cells],
        y=[row for row, _ in cells],
        customdata=cells,
        text=[figures[row][column] for row, column in cells],
        hovertext=[
            f"{label(rows[row])} × {label(columns[column])}: {figures[row][column] or 0}"
            for row, column in cells
        ],
        hoverinfo="text",
        mode="markers+text",
        textfont={"size": 13},
        marker={"size": 30, "symbol": "square", "color": "rgba(0,0,0,0)"},
    )
    if marked:
        row, column = marked
        figure.add_shape(
            type="rect",
            x0=column - 0.5,
            x1=column + 0.5,
            y0=row - 0.5,
            y1=row + 0.5,
            line={"color": "#E69F00", "width": 3},
        )
    axis = {"showgrid": False, "zeroline": False, "fixedrange": True, "automargin": True}
    figure.update_xaxes(
        tickvals=list(range(len(columns))),
        ticktext=[label(name, 22) for name in columns],
        range=[-0.5, len(columns) - 0.5],
        side="top",
        **axis,
    )
    figure.update_yaxes(
        tickvals=list(range(len(rows))),
        ticktext=[label(name) for name in rows],
        range=[len(rows) - 0.5, -0.5],
        **axis,
    )
    return figure.update_layout(hoverdistance=-1, showlegend=False)


def canvas(*layers: tuple[Image.Image, float]) -> go.Figure:
    """Pictures over each other, each with its opacity, from (0, 0) at the top left to (1, 1)."""
    figure = go.Figure()
    for number, (picture, opacity) in enumerate(layers):
        place = {
            "xref": "x",
            "yref": "y",
            "x": number * 1e-9,  # Plotly draws only one of the pictures that have the very same place
            "y": 0,
            "sizex": 1,
            "sizey": 1,
            "sizing": "stretch",
            "layer": "below",
        }
        figure.add_layout_image(source=data_url(picture), opacity=opacity, **place)
    figure.update_xaxes(range=[0, 1], visible=False, constrain="domain", constraintoward="left")
    shape = {"scaleanchor": "x", "scaleratio": layers[0][0].height / layers[0][0].width}
    figure.update_yaxes(range=[1, 0], visible=False, constrain="domain", constraintoward="top", **shape)
    return figure.update_layout(showlegend=False)
