"""The first page: the demo, the saved studies, and those that others exported."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import streamlit as st

from fieldmarks import demo
from fieldmarks.analyses.last_seen import remember_cover, saved_cover
from fieldmarks.demo.pictures import draw_picture
from fieldmarks.drawing import data_url
from fieldmarks.errors import FieldmarksError
from fieldmarks.exports.archive import import_study
from fieldmarks.storage.files import stamp
from fieldmarks.study.demo import open_demo
from fieldmarks.study.study import Study, saved_studies
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.context import load_study, reader
from fieldmarks.ui.failures import attempt, in_place, notice, taken_upload
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.waiting import wait

_COVER_SEEDS = (3, 44, 85, 126)


def demo_card() -> None:
    with st.container(border=True):
        text.heading("Try the demo", level=3)
        gallery(_demo_birds(), key="demo", columns=len(_COVER_SEEDS))
        text.hint(
            "Six species of drawn birds and a small classifier. It cheats on one of them, and "
            "some photos are filed wrongly."
        )
        if st.button("Open the demo", type="primary", icon=":material/play_arrow:"):
            links.change(opening="demo")
        if st.query_params.get("opening") == "demo":
            with in_place():
                if study := wait(open_demo, reader()):
                    links.Link("audit", {"study": study.id}).follow()


@cache
def _demo_birds() -> list[Tile]:
    drawn = (
        draw_picture(species.marks, seed=seed).image
        for species, seed in zip(demo.SPECIES, _COVER_SEEDS, strict=False)
    )
    return [Tile(data_url(image)) for image in drawn]


def saved() -> None:
    studies, problems = saved_studies(reader())
    if studies:
        text.heading("Your studies")
        gallery([_tile(study) for study in links.paged(studies, 12)], key="studies", width=170)
    for problem in problems:
        text.callout(problem, tone="warning")


def _tile(study: Study) -> Tile:
    """A study's photos are listed only for its first tile, and after that when it is opened."""
    target, title = links.Link("audit", {"study": study.id}), study.record.title
    cover = None
    with suppress(FieldmarksError):
        if study.is_exported or stamp(Path(study.record.images)):
            cover = saved_cover(study) or remember_cover(load_study(study.id))
    if cover is None:
        return Tile(thumbnails.BLANK, target, title, "Its photos are out of reach")
    caption = f"{text.count(cover.photos, 'photo')} · {text.moment(study.record.created)}"
    return Tile(
        cover.picture or thumbnails.BLANK, target, title, caption, "imported" if study.is_exported else ""
    )


def import_box() -> None:
    with st.expander("Open a study that someone exported"):
        if file := taken_upload("import", "Exported study", ["fieldmarks"], label_visibility="collapsed"):
            with attempt("import"), st.spinner("Opening the study"):
                links.Link("audit", {"study": import_study(reader(), file).id}).follow()
        notice("import")
