"""Text on a page. Streamlit reads most strings as Markdown, so a user's words go through here."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from html import escape
from typing import Literal

import streamlit as st

from fieldmarks.paths import cache_folder, home_folder

Tone = Literal["plain", "good", "warning", "bad"]

TERMS = {
    "concept": "A kind of region that the model relies on in photo after photo.",
    "component": "One of the few regions into which a photo's relevance is divided.",
    "neuron": "One channel of a layer. Its map shows where it adds to the prediction.",
    "output": "The one of the model's class scores that is explained here.",
    "one-pass maps": "Where each neuron adds to the score, on a coarse grid. They are quick, for any model.",
    "exact maps": "Where each neuron adds to the score, pixel by pixel (concept relevance propagation).",
    "relevance": "How much something adds to the model's score for the class.",
    "stability": (
        "How much of the concept comes back when the photos are resampled, from 0 to "
        "1. Below 0.5 it is shaky."
    ),
    "eps": "How alike components must be to form a concept. Smaller splits concepts; larger joins them.",
    "minimum size": "How many alike components it takes to form a concept.",
    "feature": "A region that a person marked on a photo.",
    "IoU": "Intersection over union: the overlap of two regions, from 0 (none) to 1 (the same).",
    "chance": "The IoU that the same components reach when the features are moved to random places.",
    "control": "The same shape and area, removed at a random other place.",
    "detector": "One direction in a layer, which fires on patches that lie far enough along it.",
    "patch": "The part of a photo that one position of a layer stands for.",
    "logit": "The model's score for a class, before it becomes a probability.",
    "log-odds": "Confidence on a scale that still shows changes where the probability stays near 100%.",
    "UIBE": "Unsupervised interpretable basis extraction: it learns detectors without labels.",
    "dead": "A detector that fires on none of the photos.",
    "explained": "The share of patches on which at least one detector fires.",
    "S1": "The sum of every detector's IoU with its label. Higher is better.",
    "S2": "The same, counting each label once. Higher is better.",
    "S3": "How much detectors overlap labels other than their own. Lower is better.",
}


class Html(str):
    """Markup that is already safe."""


def safe(*parts: object) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(str(part)) for part in parts))


def literal(text: str) -> str:
    """For a widget's label, which is read as Markdown."""
    return re.sub(r"([!-/:-@\[-`{-~])", "\u2060\\\\\\1", text)


def term(name: str, shown: str | None = None) -> Html:
    return Html(f'<abbr class="fm" title="{escape(TERMS[name])}">{escape(shown or name)}</abbr>')


def tag(text: str, tone: Tone = "plain") -> Html:
    return Html(f'<span class="fm-tag fm-{tone}">{escape(text)}</span>')


def dot(colour: str) -> Html:
    return Html(f'<span class="fm-dot" style="background:{colour}"></span>')


def bold(text: str) -> Html:
    return Html(f"<b>{escape(text)}</b>")


def quiet(text: str) -> Html:
    return Html(f'<span class="fm-quiet">\u2002{escape(text)}</span>')


def heading(*parts: object, level: int = 2) -> None:
    st.html(f'<h{level} class="fm-heading">{safe(*parts)}</h{level}>')


def say(*parts: object) -> None:
    st.html(f'<p class="fm">{safe(*parts)}</p>')


def hint(*parts: object) -> None:
    st.html(f'<p class="fm fm-quiet">{safe(*parts)}</p>')


def callout(*parts: object, tone: Tone = "plain") -> None:
    role = "alert" if tone == "bad" else "status"
    st.html(f'<div class="fm fm-callout fm-{tone}" role="{role}">{without_own_folders(safe(*parts))}</div>')


def without_own_folders(text: str) -> str:
    """Where Fieldmarks keeps its files means nothing to a visitor. An upload keeps just its own name."""
    folders = "|".join(
        re.escape(form(str(folder))) for folder in (home_folder(), cache_folder()) for form in (str, escape)
    )
    text = re.sub(rf"(?:{folders}).uploads.\w+.upload(?![/\\\w])", "The upload", text)
    return re.sub(rf"(?:{folders})[/\\](?:uploads.\w+.upload[/\\]|uploads.\w+.)?", "", text)


def file_name(title: str, suffix: str) -> str:
    """For a download, in characters that every system allows."""
    stem = "-".join(re.findall(r"[^\W_]+", title))
    return f"{stem[:80] or 'study'}.{suffix}"


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    head = "".join(f"<th>{safe(cell)}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(f'<td>{safe(cell)}</td>' for cell in row)}</tr>" for row in rows)
    st.html(f'<div class="fm-scrolls"><table class="fm"><tr>{head}</tr>{body}</table></div>')


def bars(rows: Iterable[tuple[object, float, str, str]]) -> None:
    """Each row is a label, a length from 0 to 1, its figure, and a colour."""
    cells = (
        f'<div>{safe(label)}</div><div class="fm-bar"><div '
        f'style="width:{length:.1%};background:{colour}"></div></div>'
        f"<div>{escape(figure)}</div>"
        for label, length, figure, colour in rows
    )
    st.html(f'<div class="fm fm-bars">{"".join(cells)}</div>')


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def moment(time: datetime) -> str:
    return f"{time.day} {time:%b, %H:%M}"


def few(items: Sequence[str], most: int = 5) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")
