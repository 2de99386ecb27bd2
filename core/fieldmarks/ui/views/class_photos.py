"""A class's photos, the misclassified ones first, and a way to try a new one."""

import streamlit as st

from fieldmarks.analyses.classes import class_summary, taken_for
from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.predictions import predictions_so_far
from fieldmarks.analyses.targets import output_name
from fieldmarks.images import IMAGE_SUFFIXES
from fieldmarks.study.photos import add_photo
from fieldmarks.study.study import Study
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.failures import attempt, notice, taken_upload
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.waiting import may_compute

PAGE_SIZE = 64


def class_photos(study: Study, result: GroupedRun) -> None:
    run = result.run
    selection, known = run.selection, predictions_so_far(study)
    own = class_summary(study, selection.label, split=selection.split, needs_target=False).predictions
    found = {file: known[file].outputs for file in own} | {
        file: one.found for file, one in run.images.items()
    }
    predictions = {file: taken_for(study, file, outputs, selection.target) for file, outputs in found.items()}
    wrong = [file for file, output in predictions.items() if output != selection.target]
    files = list(dict.fromkeys([*wrong, *run.files]))
    with st.container(horizontal=True, vertical_alignment="center"):
        text.hint(
            "Click a photo to see its components.",
            f" The {len(wrong)} that the model gets wrong come first." if wrong else "",
        )
        shown = links.paged(files, PAGE_SIZE)
        if may_compute(study):
            with st.popover("Try a new photo", icon=":material/upload:"):
                upload = taken_upload("photo", "Which of these concepts does it have?", IMAGE_SUFFIXES)
            if upload:
                with attempt("photo"):
                    links.link("image", file=add_photo(study, upload.getvalue())).follow()
    notice("photo")

    def tile(file: str) -> Tile:
        output = predictions[file]
        badge = (
            "missed"
            if output is None
            else ""
            if output == selection.target
            else f"→ {output_name(study, output)}"
        )
        return Tile(thumbnails.plain(study, file), links.link("image", file=file), badge=badge, hint=file)

    gallery([tile(file) for file in shown], key="photos", width=140)
    if run.skipped:
        text.callout(
            "These photos can't be read, and were skipped:\n" + "\n".join(list(run.skipped.values())[:50]),
            tone="warning",
        )
