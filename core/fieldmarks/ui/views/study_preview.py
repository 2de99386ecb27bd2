"""Between the form and the study: what was understood, and the means to correct it."""

from dataclasses import replace

import streamlit as st

from fieldmarks.errors import FieldmarksError
from fieldmarks.models.outputs import readable
from fieldmarks.storage.files import adapter
from fieldmarks.study.catalogue import SPLIT_NAMES, UNSPLIT
from fieldmarks.study.opening import open_study
from fieldmarks.study.preview import ClassPreview, Preview, Sample, make_preview, stored_preview
from fieldmarks.study.setup import Setup
from fieldmarks.study.uploads import discard_uploads
from fieldmarks.tasks import queue
from fieldmarks.tasks.session import NotComputedError
from fieldmarks.ui import links, text
from fieldmarks.ui.context import reader
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.waiting import show_job

ROWS_IN_VIEW, MOST_ROWS = 7, 1000
TABLE_HEIGHT = 280  # it cuts a row in half, which shows that there are more
_AWAITED = "awaited opening"
_NAME_SOURCES = {
    "given": "The outputs have the names that you gave.",
    "model": "The outputs have the model's own names.",
    "folders": "The outputs are taken to follow the classes in alphabetical order.",
    "classes": "The outputs are taken to follow the classes in this order.",
    "none": "The outputs have no names.",
}


def ask_for_preview(setup: Setup) -> None:
    links.change(opening=queue.submit(make_preview.request(reader(), setup)).id)


def resume_opening() -> None:
    """The URL names the job: first that of the preview, then that of the study."""
    job = queue.find(st.query_params.get("opening", ""))
    if not job or "setup" not in job.request.arguments:
        return
    setup = adapter(Setup).validate_python(job.request.arguments["setup"])
    if job.error:
        queue.dismiss(job.id)  # it is answered in the form, so the Jobs page need not list it
        if not job.architectures:
            discard_uploads(setup.images, setup.weights)
            raise FieldmarksError(job.error)
        _ask_for_architecture(setup, job.architectures)
    elif job.state != "done":
        st.session_state[_AWAITED] = job.id
        show_job(job)
    elif job.request.task == open_study.name:
        if st.session_state.pop(_AWAITED, None) == job.id:  # or else the user came Back from the study
            _open(setup)
    elif preview := stored_preview(reader(), setup):
        st.dialog("Is this right?", width="large", on_dismiss=_close)(_confirmation)(setup, preview)


def _ask_for_architecture(setup: Setup, architectures: tuple[str, ...]) -> None:
    with st.container(border=True):
        text.say(text.bold("Which one did you train?"), " The checkpoint fits both.")
        with st.container(horizontal=True):
            for name in architectures:
                if st.button(text.literal(name), key=f"architecture-{name}"):
                    _correct(replace(setup, model=name))


def typed_names(typed: str) -> list[str]:
    return [line.strip() for line in typed.splitlines() if line.strip()]


def _close() -> None:
    links.change(opening=None)


def _open(setup: Setup) -> None:
    try:
        links.Link("audit", {"study": open_study(reader(), setup).id}).follow()
    except NotComputedError:
        _start(setup)


def _start(setup: Setup) -> None:
    st.session_state[_AWAITED] = id = queue.submit(open_study.request(reader(), setup)).id
    links.change(opening=id)
    st.rerun()


def _correct(setup: Setup) -> None:
    ask_for_preview(setup)
    st.rerun()


def _confirmation(setup: Setup, preview: Preview) -> None:
    record = preview.record
    setup = replace(setup, images=record.images, dataset=None)
    gallery([_tile(preview, sample) for sample in preview.samples], key="preview", columns=6)
    photos, model = st.columns([1.2, 1], gap="large")
    with photos:
        _photos(setup, preview)
    with model:
        _outputs(setup, preview)
        for omission in preview.omissions:
            text.callout(omission, tone="warning")
    with st.container(horizontal=True, horizontal_alignment="right"):
        if st.button("Back to the form"):
            _close()
            st.rerun()
        if st.button("Start the audit", type="primary"):
            _start(setup)


def _tile(preview: Preview, sample: Sample) -> Tile:
    answer = readable(preview.record.outputs.names[sample.answer])
    title = ", ".join(map(readable, sample.labels)) or "No class"
    return Tile(sample.picture, None, title, f"Model: {answer}", hint=sample.file)


def _photos(setup: Setup, preview: Preview) -> None:
    classes = f" in {text.count(len(preview.classes), 'class')}" if preview.classes else ", without classes"
    text.heading(text.count(sum(preview.splits.values()), "photo") + classes, level=3)
    if preview.classes:
        _class_table(preview)
    elif preview.splits.keys() != {UNSPLIT}:
        text.say(" · ".join(f"{preview.splits[one]:,} {SPLIT_NAMES[one]}" for one in _splits(preview)))
    current = preview.layout[0].upper() + preview.layout[1:]
    if preview.readings:
        titles = {setup.images: current} | {one.images: one.title for one in preview.readings}
        if (
            chosen := st.selectbox("Classes come from", titles, format_func=titles.__getitem__)
        ) != setup.images:
            _correct(replace(setup, images=chosen))
    else:
        text.hint(current)
    if not preview.omissions:
        text.hint("No photo is left out.")


def _outputs(setup: Setup, preview: Preview) -> None:
    record = preview.record
    outputs, seen = record.outputs, record.preprocessing
    text.heading(f"A model with {text.count(len(outputs.names), 'output')}", level=3)
    text.hint(
        f"{record.model.architecture} · sees photos {'cropped' if seen.fit == 'crop' else 'squashed'} to "
        f"{seen.size_text} px{' · multi-label' if outputs.multi_label else ''}. ",
        _NAME_SOURCES[outputs.source],
    )
    _verdict(preview)
    if preview.better_names and st.button(
        "Use the order that its answers suggest", icon=":material/swap_vert:"
    ):
        _correct(replace(setup, class_names=preview.better_names))
    with st.expander("Change the outputs' names or order"), st.form("names", border=False):
        typed = st.text_area("One on each line, from output 0 on", "\n".join(outputs.names), height=150)
        if st.form_submit_button("Use these names") and (names := typed_names(typed)) != outputs.names:
            if len(names) == len(outputs.names):
                _correct(replace(setup, class_names=names))
            text.callout(f"The model needs {len(outputs.names):,} names, not {len(names):,}.", tone="bad")


def _splits(preview: Preview) -> list[str]:
    return [split for split in reversed(SPLIT_NAMES) if split in preview.splits]


def _class_table(preview: Preview) -> None:
    names, splits = preview.record.outputs.names, _splits(preview)

    def output(number: int, label: str) -> str:
        name = readable(names[number])
        return str(number) if name == readable(label) else f"{number} · {name}"

    def row(one: ClassPreview) -> list[object]:
        answer: object = ""
        if one.usual_answer is not None:
            said = readable(names[one.usual_answer])
            answer = text.tag(said, "warning") if one.output not in (None, one.usual_answer) else said
        counts = [f"{one.splits.get(split, 0):,}" for split in splits]
        return [
            readable(one.label),
            *counts,
            "–" if one.output is None else output(one.output, one.label),
            answer,
        ]

    ordered = sorted(preview.classes, key=lambda one: len(names) if one.output is None else one.output)
    counted = ["Photos"] if splits == [UNSPLIT] else [SPLIT_NAMES[split].title() for split in splits]
    with st.container(height=TABLE_HEIGHT if len(ordered) > ROWS_IN_VIEW else "content", border=False):
        text.table(["Class", *counted, "Output", "Usual answer"], map(row, ordered[:MOST_ROWS]))
        if len(ordered) > MOST_ROWS:
            text.hint(f"And {len(ordered) - MOST_ROWS:,} more.")


def _verdict(preview: Preview) -> None:
    if unpaired := [readable(one.label) for one in preview.classes if one.output is None]:
        text.callout(
            f"No single output is named like {text.few(unpaired, 3)}, so the one that the model gives most "
            "often will be explained."
        )
    if preview.hits:
        tried = text.count(len(preview.hits), "photo")
        tally = f"The model is right on {sum(preview.hits)} of the {tried} tried."
        if preview.better_names:
            text.callout(tally, " Its answers fit another order of the outputs.", tone="warning")
        elif preview.beats_chance or all(preview.hits):
            text.callout(tally, tone="good")
        else:
            text.callout(
                tally, " That could be chance: check the order and the preprocessing.", tone="warning"
            )
