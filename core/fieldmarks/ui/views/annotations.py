"""A study's sets of annotations: adding and choosing them, and seeing them on the photos."""

from pathlib import Path

import streamlit as st

from fieldmarks.analyses.features import coverage, masks
from fieldmarks.analyses.selection import Selection
from fieldmarks.annotations.recognition import AS_OBJECT
from fieldmarks.drawing import concept_colour, painted
from fieldmarks.errors import FieldmarksError
from fieldmarks.images.sources import split_rule
from fieldmarks.storage.files import digest
from fieldmarks.study.annotations import (
    add_annotations,
    annotation_sets,
    annotations_stamp,
    choose_annotations,
    forget_annotations,
)
from fieldmarks.study.locations import absolute
from fieldmarks.study.outlines import COCO_FILE
from fieldmarks.study.study import Study
from fieldmarks.study.uploads import store_uploads
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.failures import attempt, notice, on_click
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.waiting import may_change

PREVIEWED = 24


def set_link(source: str, view: str | None = None) -> links.Link:
    return links.link("scores", annotations=_id(source), view=view)


def current_set(study: Study) -> str | None:
    """The one that the URL names, or else the main one. Looking at a set changes nothing in the study."""
    asked = st.query_params.get("annotations")
    return next(
        (source for source in annotation_sets(study) if _id(source) == asked), study.record.annotations
    )


def set_chooser(study: Study) -> None:
    if len(sources := annotation_sets(study)) > 1:
        names: dict[str, str] = {}
        for number, source in enumerate(sources):
            name = "Your outlines" if _is_outlines(source) else split_rule(Path(source))[0].name
            names[_id(source)] = (
                f"{name} (main)"
                if not number
                else name
                if name not in names.values()
                else f"{name} ({number + 1})"
            )
        resets = ("concept", "feature")
        links.choose(
            "annotations", "Set of annotations", names, resets=resets, label_visibility="collapsed", width=260
        )


def set_controls(study: Study, source: str) -> None:
    if not may_change() or study.is_exported:
        return
    with st.expander("Add other annotations"):
        annotation_form(study)
    with st.container(horizontal=True, vertical_alignment="center"):
        if source == study.record.annotations:
            text.hint("This is the main set, which the audit, the reports and the bases use.")
        else:
            text.hint("Only this page uses this set. The audit, the reports and the bases use the main one.")
            if st.button("Make it the main set"):
                with attempt("set"):
                    choose_annotations(study, source)
                    set_link(source, "annotations").follow()
        if not _is_outlines(source):
            with st.popover("Remove this set", type="tertiary"):
                text.say("The study forgets it. Your own files stay as they are.")
                st.button(
                    "Yes, remove it",
                    key=f"forget:{_id(source)}",
                    on_click=on_click(forget_annotations, study, source),
                )
    notice("set")


def _id(source: str) -> str:
    return digest(source)[:8]


def _is_outlines(source: str) -> bool:
    return Path(source).name == COCO_FILE


def annotation_form(study: Study) -> None:
    if not may_change() or study.is_exported:
        text.callout("This study's annotations can't be changed here.")
        return
    with st.form("annotations"):
        text.hint(
            "Label Studio, COCO, LabelMe or CVAT exports, a folder of PNG masks, or the "
            "folder of CUB or Broden."
        )
        is_cub = "CUB" in study.catalogue.collection.layout and not study.record.annotations
        path = st.text_input("Annotation file or folder", study.record.images if is_cub else "")
        uploads = st.file_uploader("Or upload the files, or a zip", accept_multiple_files=True)
        is_object = st.checkbox(
            "They mark the whole object", help="The audit then tests the backgrounds by them."
        )
        if st.form_submit_button("Add these annotations", type="primary"):
            with attempt("annotations"), st.spinner("Reading the annotations"):
                if not (uploads or path.strip()):
                    raise FieldmarksError("Give a path or upload a file first.")
                given = store_uploads((file.name, file) for file in uploads) if uploads else absolute(path)
                source = str(split_rule(given)[0] / AS_OBJECT if is_object else given)
                add_annotations(study, source)
                set_link(source, "annotations").follow()
    notice("annotations")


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
