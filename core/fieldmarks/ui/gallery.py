"""A grid of pictures that can be links."""

from collections.abc import Sequence
from dataclasses import dataclass

from fieldmarks.ui.components import component
from fieldmarks.ui.links import Link

GAP = 10
NARROWEST, NARROWEST_WITH_WORDS = 64, 92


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


def gallery(
    tiles: Sequence[Tile], *, key: str, columns: int | None = None, width: int = 150, wraps: bool = True
) -> None:
    """With this many `columns` where there is room for them, or as many as fit at this `width`.

    A row that is compared with the next never `wraps`.
    """
    if not tiles:
        return
    if columns:
        least = NARROWEST_WITH_WORDS if any(tile.title or tile.caption for tile in tiles) else NARROWEST
        narrowest = f"max(min({least * wraps}px, 100%), (100% - {GAP * (columns - 1) + 1}px) / {columns})"
    else:
        narrowest = f"min({width}px, 50% - {GAP}px)"
    data = {
        "columns": f"repeat(auto-fill, minmax({narrowest}, 1fr))",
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
    component("gallery")(data=data, key=f"gallery-{key}")
