"""The first page: the demo, the saved studies, and those that others exported."""

from functools import cache
from itertools import islice

import streamlit as st

from fieldmarks import demo
from fieldmarks.demo.pictures import draw_picture
from fieldmarks.drawing import data_url
from fieldmarks.errors import FieldmarksError
from fieldmarks.exports.archive import import_study
from fieldmarks.study.demo import open_demo
from fieldmarks.study.study import Study, saved_studies
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.context import load_study, reader
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.waiting import need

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
            study = need(open_demo, reader())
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
    target, title = links.Link("audit", {"study": study.id}), study.record.title
    try:
        catalogue = load_study(study.id).catalogue
    except FieldmarksError:
        return Tile(thumbnails.BLANK, target, title, "Its photos are out of reach")
    study.catalogue = catalogue
    files = next(iter(catalogue.classes.values()), catalogue.labels)
    covers = (thumbnails.plain(study, file) for file in islice(files, 5))
    return Tile(
        next((cover for cover in covers if cover != thumbnails.BLANK), thumbnails.BLANK),
        target,
        title,
        f"{text.count(len(catalogue.labels), 'photo')} · {text.moment(study.record.created)}",
        "imported" if study.is_exported else "",
    )


def import_box() -> None:
    with st.expander("Open a study that someone exported"):
        if file := st.file_uploader("Exported study", type=["fieldmarks"], label_visibility="collapsed"):
            study = import_study(reader(), file)
            links.Link("audit", {"study": study.id}).follow()
