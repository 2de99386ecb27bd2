"""Suggested names, and the encoder that they need."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import streamlit as st

from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.notes import class_notes, save_note
from fieldmarks.errors import EditConflictError
from fieldmarks.models.helpers import ENCODER
from fieldmarks.study.study import Study
from fieldmarks.study.words import change_vocabulary, own_words, phrases_in
from fieldmarks.tasks.task import Task, if_stored
from fieldmarks.ui import dialogs, text
from fieldmarks.ui.failures import on_click
from fieldmarks.ui.waiting import job_for, may_change, may_compute, wait
from fieldmarks.words.naming import Suggestion

Result = TypeVar("Result")


def can_encode(study: Study) -> bool:
    return may_compute(study) and ENCODER.local_folder() is not None


def with_encoder(function: Task[..., Result], study: Study, *arguments: Any, what: str) -> Result | None:
    """Like `wait`, but a download starts only once the user has seen its size."""
    if (result := if_stored(function, study, *arguments)) is not None:
        return result
    if ENCODER.is_off:
        text.hint(f"There are no {what}: the encoder is switched off by {ENCODER.variable}.")
    elif not may_compute(study):
        text.hint(f"There are no {what}: none were computed where the model is.")
    elif can_encode(study):
        return wait(function, study, *arguments)
    elif (job := job_for(function, study, *arguments)) and job.state != "done":
        return wait(function, study, *arguments, button="Download")
    else:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            text.say(
                text.bold(f"{what.capitalize()} need an image-text encoder."),
                text.quiet(f"It is {ENCODER.download}, fetched once. No photo leaves this machine."),
            )
            wait(function, study, *arguments, button="Download the encoder")
    return None


def suggested(name: str) -> text.Html:
    return text.safe(
        text.Html('<span class="fm-suggested" title="A suggested name">'), f"{name}?", text.Html("</span>")
    )


def accept_buttons(suggestion: Suggestion, accept: Callable[[str], None], *, key: str) -> None:
    """A sure word stands in the title already. Unsure ones are only offered."""

    def try_to_accept(word: str) -> None:
        with suppress(EditConflictError):  # it has a name by now, which a suggestion never replaces
            accept(word)

    if not (may_change() and suggestion.words):
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if not suggestion.is_sure:
            st.html('<span class="fm fm-quiet">Maybe</span>', width="content")
        for number, word in enumerate(suggestion.words[: 1 if suggestion.is_sure else None]):
            st.button(
                "Accept this name" if suggestion.is_sure else text.literal(word),
                key=f"accept-{key}-{number}",
                icon=":material/check:" if suggestion.is_sure else None,
                size="small",
                help="A suggestion. One click makes it the name.",
                on_click=on_click(try_to_accept, word),
            )


def accept_for_concept(study: Study, result: GroupedRun, concept: int, word: str) -> None:
    if not (notes := class_notes(study, result)).is_named(concept):
        note = notes.by_concept.get(concept)
        kept: dict[str, Any] = {"verdict": note and note.verdict, "text": note.text if note else ""}
        save_note(study, result, concept, name=word, replaces=note, **kept)


def vocabulary_button(study: Study) -> None:
    if can_encode(study):
        arguments = (study, own_words(study).vocabulary)
        st.button(
            "Your words", icon=":material/dictionary:", size="small", on_click=_vocabulary, args=arguments
        )


@dialogs.dialog("Your words")
def _vocabulary(study: Study, before: list[str]) -> None:
    text.hint(
        "Suggestions come from general words for parts, materials, patterns, surroundings and artefacts."
    )
    with st.form("vocabulary", border=False):
        typed = st.text_area(
            "Add those of your field", ", ".join(before), max_chars=20_000, placeholder="wing bar, eye ring"
        )
        if not st.form_submit_button("Save", type="primary"):
            return
    words = phrases_in(typed)
    change_vocabulary(study, added=words, removed=set(before) - set(words))
    dialogs.close()
