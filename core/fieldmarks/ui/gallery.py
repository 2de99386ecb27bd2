"""A grid of pictures that can be links."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from fieldmarks.ui.links import Link

_CSS, _JS = (
    (Path(__file__).parent / "assets" / f"gallery.{kind}").read_text(encoding="utf-8")
    for kind in ("css", "js")
)


@dataclass(frozen=True)
class Tile:
    picture: str  # a data URL
    link: Link | None = None
    title: str = ""
    caption: str = ""
    badge: str = ""
    hint: str = ""
    selected: bool = False
    colour: str = ""  # of a dot before the title


def gallery(tiles: Sequence[Tile], *, key: str, columns: int | None = None, width: int = 150) -> None:
    """With a fixed number of `columns`, or as many as fit at this `width`."""
    if not tiles:
        return
    component = st.components.v2.component("gallery", html='<div class="gallery">\n</div>', css=_CSS, js=_JS)
    data = {
        "columns": f"repeat({columns}, minmax(0, 1fr))"
        if columns
        else f"repeat(auto-fill, minmax({width}px, 1fr))",
        "tiles": [
            {
                **vars(tile),
                "link": None,
                "href": tile.link and tile.link.href,
                "hint": tile.hint or tile.title,
            }
            for tile in tiles
        ],
    }
    clicked = component(data=data, key=f"gallery-{key}", on_clicked_change=lambda: None).clicked
    if isinstance(clicked, int) and 0 <= clicked < len(tiles) and (target := tiles[clicked].link):
        target.follow()
