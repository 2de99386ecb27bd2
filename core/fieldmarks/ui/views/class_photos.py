"""A class's photos, the misclassified ones first, and a way to try a new one."""

import streamlit as st

from fieldmarks.images import IMAGE_SUFFIXES
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.waiting import may_compute
from fieldmarks.workflow.concepts import Findings
from fieldmarks.workflow.photos import add_photo
from fieldmarks.workflow.study import Study
from fieldmarks.workflow.survey import class_summary

PAGE_SIZE = 64


def class_photos(study: Study, result: Findings) -> None:
    run, names = result.run, study.record.outputs.names
    surveyed = class_summary(study, run.selection.label, needs_target=False).predictions
    predictions = surveyed | {file: summary.predictions[0][0] for file, summary in run.images.items()}
    wrong = [file for file, output in predictions.items() if output != run.selection.target]
    files = list(dict.fromkeys([*wrong, *run.files]))
    with st.container(horizontal=True, vertical_alignment="center"):
        text.hint(
            "Click a photo to see its components.",
            f" The {len(wrong)} that the model takes for something else come first." if wrong else "",
        )
        shown = links.paged(files, PAGE_SIZE)
        if may_compute(study):
            with st.popover("Try a new photo", icon=":material/upload:"):
                upload = st.file_uploader("Which of these concepts does it have?", type=list(IMAGE_SUFFIXES))
            if upload:
                links.link("image", file=add_photo(study, upload.getvalue())).follow()

    def tile(file: str) -> Tile:
        badge = f"→ {names[predictions[file]]}" if predictions[file] != run.selection.target else ""
        return Tile(thumbnails.plain(study, file), links.link("image", file=file), badge=badge, hint=file)

    gallery([tile(file) for file in shown], key="photos", width=140)
    if run.skipped:
        text.callout(
            "These photos can't be read, and were skipped:\n" + "\n".join(list(run.skipped.values())[:50]),
            tone="warning",
        )
