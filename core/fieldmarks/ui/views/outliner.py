"""Outlining features on a class's photos."""

import streamlit as st

from fieldmarks.analyses.photos import picture
from fieldmarks.analyses.selection import Selection
from fieldmarks.annotations import Outline
from fieldmarks.drawing import concept_colour, data_url
from fieldmarks.storage.files import digest
from fieldmarks.study import outlines
from fieldmarks.study.annotations import keep_annotations
from fieldmarks.study.notes import MAX_NAME
from fieldmarks.study.study import Study
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.components import component
from fieldmarks.ui.failures import attempt, in_place, notice
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.views.annotations import set_link
from fieldmarks.ui.waiting import may_change

DRAWN_ON = 30


def outliner(study: Study, selection: Selection) -> None:
    if not may_change() or study.is_exported:
        text.callout("Outlines can't be drawn here.")
        return
    saved, files = outlines.saved_outlines(study), selection.files(study)[:DRAWN_ON]
    file = asked if (asked := st.query_params.get("file")) in files and asked else files[0]
    features = dict.fromkeys(outline.feature for outline in saved)
    colours = {feature: concept_colour(number) for number, feature in enumerate(features)}
    own = [outline for outline in saved if outline.file == file]
    drawing, side = st.columns([1, 1.12], gap="medium")
    with drawing, in_place():
        _canvas(study, file, own, colours)
    with side:
        text.hint(
            "Type a name, then drag around that feature on the photo. A few photos are enough to start."
        )
        tiles = [
            Tile(
                thumbnails.plain(study, name),
                links.link("scores", "view", file=name),
                badge=str(sum(outline.file == name for outline in saved) or ""),
                hint=name,
                selected=name == file,
            )
            for name in files
        ]
        gallery(tiles, key="outlined", width=70)
        notice("outline")
        _drawn(study, own, colours)
        if saved:
            _actions(study)


def _canvas(study: Study, file: str, own: list[Outline], colours: dict[str, str]) -> None:
    """The browser sends each outline with its name, again and again until it is among those `received`."""
    received: list[str] = st.session_state.setdefault("outlines_received", [])

    def receive() -> None:
        for one in st.session_state["outliner"].get("drawn") or ():
            if one["id"] not in received:
                received.append(one["id"])
                with attempt("outline"):
                    outlines.add_outline(study, one["file"], one["feature"][:MAX_NAME], one["points"])

    data = {
        "file": file,
        "picture": data_url(picture(study, file)),
        "features": list(colours),
        "outlines": [
            {"points": outlines.points_in_view(study, one), "colour": colours[one.feature]} for one in own
        ],
        "received": received,
    }
    component("outliner")(data=data, key="outliner", on_drawn_change=receive)


def _drawn(study: Study, own: list[Outline], colours: dict[str, str]) -> None:
    removed: list[Outline] = links.view_state().setdefault("removed", [])

    def remove(outline: Outline) -> None:
        with attempt("outline"):
            outlines.remove_outline(study, outline)
            removed.append(outline)

    def undo() -> None:
        with attempt("outline"):
            outlines.keep_outline(study, removed.pop())

    for key, outline in {digest(outline): outline for outline in own}.items():
        with st.container(horizontal=True, vertical_alignment="center"):
            text.say(text.dot(colours[outline.feature]), outline.feature)
            st.button("Remove", key=f"remove-{key}", size="small", on_click=remove, args=[outline])
    if removed:
        label = f"Bring back {text.literal(removed[-1].feature)}"
        st.button(label, key=f"undo-{len(removed)}", icon=":material/undo:", type="tertiary", on_click=undo)


def _actions(study: Study) -> None:
    coco = outlines.coco_file(study)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.download_button(
            "Export as COCO",
            coco.read_bytes(),
            "outlines.json",
            "application/json",
            icon=":material/download:",
            on_click="ignore",
        )
        if st.button("Score against the outlines", type="primary"):
            keep_annotations(study, str(coco))  # those of format 1 are not yet among the sets
            set_link(str(coco)).follow()
