"""Choosing a study's annotations, seeing them on the photos, and drawing them."""

import streamlit as st

from fieldmarks.analyses.features import coverage, masks
from fieldmarks.analyses.photos import picture
from fieldmarks.analyses.selection import Selection
from fieldmarks.drawing import concept_colour, painted
from fieldmarks.errors import FieldmarksError
from fieldmarks.study import outlines
from fieldmarks.study.annotations import annotations_stamp, choose_annotations
from fieldmarks.study.locations import absolute, store_uploads
from fieldmarks.study.study import Study
from fieldmarks.ui import charts, links, text, thumbnails
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.waiting import may_change

PREVIEWED, DRAWN_ON = 24, 30


def annotation_form(study: Study) -> None:
    if not may_change() or study.is_exported:
        text.callout("This study's annotations can't be changed here.")
        return
    with st.form("annotations"):
        text.hint(
            "Label Studio, COCO, LabelMe or CVAT exports, a folder of PNG masks, or the "
            "folder of CUB or Broden."
        )
        path = st.text_input(
            "Annotation file or folder",
            study.record.annotations
            or (study.record.images if "CUB" in study.catalogue.collection.layout else ""),
        )
        uploads = st.file_uploader("Or upload the files, or a zip", accept_multiple_files=True)
        if not st.form_submit_button("Use these annotations", type="primary"):
            return
    try:
        if not (uploads or path.strip()):
            raise FieldmarksError("Give a path or upload a file first.")
        with st.spinner("Reading the annotations"):
            choose_annotations(
                study,
                str(store_uploads((file.name, file) for file in uploads) if uploads else absolute(path)),
            )
    except FieldmarksError as error:
        text.callout(error, tone="bad")
        return
    links.link("scores", view="annotations").follow()


def mask_preview(study: Study, selection: Selection, source: str) -> None:
    found = coverage(study, source)
    text.hint(
        f"{found.format}: {text.count(len(found.features), 'feature')} on "
        f"{text.count(len(found.files), 'photo')} of the study."
    )
    problems = [*found.skipped]
    if found.missing:
        problems.append(f"No photo was found for {text.few(found.missing)}.")
    if found.ambiguous:
        problems.append(
            f"These could mean several photos, so they are not used: {text.few(list(found.ambiguous))}."
        )
    if problems:
        text.callout("\n".join(problems), tone="warning")
    annotated = set(found.files)
    files = [file for file in selection.files(study) if file in annotated][:PREVIEWED]
    if not files:
        text.callout("None of this class's sampled photos is annotated.")
    visible = {file: masks(study, source, file) for file in files}
    names = sorted({name for one in visible.values() for name in one.features})
    colours = {name: concept_colour(number) for number, name in enumerate(names)}
    text.say(*(part for name in names for part in (text.dot(colours[name]), name, "\u2003")))

    def tile(file: str) -> Tile:
        regions = [(mask, colours[name]) for name, mask in visible[file].unpacked().items()]
        return Tile(
            thumbnails.drawn(
                study, file, (annotations_stamp(study, source), *names), lambda photo: painted(photo, regions)
            ),
            hint=file,
        )

    gallery([tile(file) for file in files], key="masks", width=150)


def outliner(study: Study, selection: Selection) -> None:
    saved = outlines.saved_outlines(study)
    if not may_change() or study.is_exported:
        text.callout("Outlines can't be drawn here.")
        return
    files = selection.files(study)[:DRAWN_ON]
    file = asked if (asked := st.query_params.get("file")) in files and asked else files[0]
    features = sorted({outline.feature for outline in saved})
    own = [outline for outline in saved if outline.file == file]
    drawing, side = st.columns([1, 1.12], gap="medium")
    with side:
        feature = st.text_input(
            "Feature to outline", key="feature_name", placeholder="beak", max_chars=200
        ).strip()
        text.hint(
            "Type a name, then drag around that feature on the photo. A few photos are enough to start."
        )
        for number, outline in enumerate(own):
            with st.container(horizontal=True, vertical_alignment="center"):
                text.say(text.dot(concept_colour(features.index(outline.feature))), outline.feature)
                st.button(
                    "Remove",
                    key=f"remove-{number}",
                    size="small",
                    on_click=outlines.remove_outline,
                    args=(study, outline),
                )
        counts = {name: sum(outline.file == name for outline in saved) for name in files}
        tiles = [
            Tile(
                thumbnails.plain(study, name),
                links.link("scores", "view", file=name),
                badge=str(counts[name] or ""),
                hint=name,
                selected=name == file,
            )
            for name in files
        ]
        gallery(tiles, key="outlined", width=70)
        if saved:
            _outline_actions(study)
    figure = charts.canvas((picture(study, file), 1)).add_scatter(
        x=[0, 1], y=[0, 1], mode="markers", marker_opacity=0, hoverinfo="skip"
    )
    for outline in own:
        xs, ys = zip(*outlines.points_in_view(study, outline), strict=True)
        figure.add_scatter(
            x=[*xs, xs[0]],
            y=[*ys, ys[0]],
            mode="lines",
            fill="toself",
            line_color=concept_colour(features.index(outline.feature)),
            hoverinfo="skip",
        )
    with drawing:
        turn = st.session_state.get("outline_turn", 0)
        lassos = charts.show(
            figure.update_layout(dragmode="lasso"),
            key=f"outline-{turn}-{files.index(file)}",
            height=520,
            selects="lasso",
        ).lasso
    if lassos and feature:
        st.session_state["outline_turn"] = turn + 1
        outlines.add_outline(study, file, feature, list(zip(lassos[-1]["x"], lassos[-1]["y"], strict=True)))
        st.rerun()
    elif lassos:
        with drawing:
            text.callout("Type the feature's name to keep this outline.", tone="warning")


def _outline_actions(study: Study) -> None:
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
            choose_annotations(study, str(coco))
            links.link("scores").follow()
