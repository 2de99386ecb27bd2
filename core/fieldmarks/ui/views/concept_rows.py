"""A class's concepts as rows of pictures, and the user's notes on them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.conclusion import Statement, statements
from fieldmarks.analyses.notes import ClassNotes, class_notes, move_note, save_note
from fieldmarks.analyses.selection import noted_view
from fieldmarks.analyses.suspects import Suspects, stored_suspects
from fieldmarks.analyses.words.names import concept_words
from fieldmarks.drawing import concept_colour
from fieldmarks.errors import FieldmarksError
from fieldmarks.statistics import percent
from fieldmarks.study.notes import MAX_NAME, MAX_TEXT, VERDICTS, Note, delete_note
from fieldmarks.study.study import Study
from fieldmarks.tasks.task import if_stored
from fieldmarks.ui import dialogs, links, text, thumbnails
from fieldmarks.ui.context import view_parameters
from fieldmarks.ui.failures import in_place, on_click
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.views import words
from fieldmarks.ui.waiting import may_change, need
from fieldmarks.words.naming import Suggestion

EXEMPLARS, ROWS = 6, 12
SHAKY = 0.5


def concept_title(
    notes: ClassNotes,
    concept: int,
    *tags: object,
    level: int = 3,
    suggestions: list[Suggestion] | None = None,
) -> None:
    guess = notes.suggestion(concept, suggestions).name
    name = (
        text.safe(words.suggested(guess), text.quiet(notes.name(concept))) if guess else notes.name(concept)
    )
    note = notes.by_concept.get(concept)
    verdict = (
        [text.tag(note.verdict, "good" if note.verdict == "valid" else "bad")]
        if note and note.verdict
        else []
    )
    text.heading(text.dot(concept_colour(concept)), name, " ", *verdict, *tags, level=level)


def concept_row(
    study: Study,
    result: GroupedRun,
    concept: int,
    about: Callable[[], None],
    *,
    key: str,
    link: links.Link | None = None,
) -> DeltaGenerator:
    """Returns its card, for what belongs under the pictures."""
    with (card := st.container(border=True)):
        facts, pictures = st.columns([1, 3.3], gap="small")
        with facts.container(gap="xsmall"):
            about()
        with pictures:
            gallery(
                need(thumbnails.concept_tiles, study, result, concept, slice(EXEMPLARS), link),
                key=key,
                columns=EXEMPLARS,
            )
    return card


def no_concepts(result: GroupedRun) -> None:
    text.callout(f"No concepts were found. {result.found.why_none}")
    with st.container(horizontal=True):
        if "eps" in st.query_params or "min_size" in st.query_params:
            links.link("concepts", eps=None, min_size=None).show("Reset the grouping", "undo")
        links.link("concepts", view="map").show("Adjust the grouping", "scatter_plot")
        links.link("concepts", view="photos").show("See each photo's components", "image")


def known_suspects(study: Study, result: GroupedRun) -> Suspects | None:
    with suppress(FieldmarksError):  # the annotations have moved, which only pages that need them report
        return stored_suspects(study, result)
    return None


def stored_statements(study: Study, result: GroupedRun) -> list[Statement]:
    """The user's verdicts, and the flags if the class has been tested."""
    return statements(class_notes(study, result), None, known_suspects(study, result))


def shortcut_tags(study: Study, result: GroupedRun) -> dict[int | None, text.Html]:
    flagged = [one for one in stored_statements(study, result) if one.kind == "shortcut"]
    return {one.concept: text.tag(one.kind, "bad") for one in flagged}


def concept_facts(result: GroupedRun, concept: int) -> None:
    facts = result.found.concepts[concept]
    shaky = [" ", text.tag("shaky", "warning")] if facts.stability < SHAKY else []
    text.hint(
        f"{percent(facts.share)} of the ",
        text.term("relevance"),
        f"\nin {facts.prevalence:.0%} of the photos · ",
        text.term("stability"),
        f" {facts.stability:.2f}",
        *shaky,
    )


def concept_list(study: Study, result: GroupedRun) -> None:
    notes, tags = class_notes(study, result), shortcut_tags(study, result)

    def row(concept: int) -> None:
        def about() -> None:
            concept_title(notes, concept, tags.get(concept, ""), suggestions=suggestions)
            concept_facts(result, concept)
            suggestion_buttons(study, result, notes, concept, suggestions)
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                note_button(study, result, notes, concept)
                links.link("concepts", concept=concept).show("Details")

        concept_row(study, result, concept, about, key=f"concept-{concept}")

    suggestions = None
    if result.found.why_none:
        no_concepts(result)
    else:
        with st.container(horizontal=True, vertical_alignment="center"):
            text.hint(
                "Each row is a ",
                text.term("concept"),
                ": what the model relies on, lit up in its most typical photos. The most "
                "relevant comes first.",
            )
            words.vocabulary_button(study)
        with st.container():  # so that the rows keep their places when the wait ends
            arguments = (study, result.run.selection, result.grouping)
            described = words.with_encoder(concept_words, *arguments, what="suggested names")
        suggestions = described.suggestions if described else None
    shown = links.paged(list(range(len(result.found.concepts))), ROWS)
    minor = [n for n in shown if result.found.concepts[n].is_minor and n not in {*notes.by_concept, *tags}]
    for concept in (concept for concept in shown if concept not in minor):
        row(concept)
    if minor:
        with st.expander(f"{text.count(len(minor), 'minor concept')}, with next to no relevance"):
            for concept in minor:
                row(concept)
    _unmatched(study, result, notes)


def suggestion_buttons(
    study: Study, result: GroupedRun, notes: ClassNotes, concept: int, suggestions: list[Suggestion] | None
) -> None:
    accept = partial(words.accept_for_concept, study, result, concept)
    words.accept_buttons(notes.suggestion(concept, suggestions), accept, key=str(concept))


def note_button(
    study: Study, result: GroupedRun, notes: ClassNotes, concept: int, suggestion: str = ""
) -> None:
    note = notes.by_concept.get(concept)
    if may_change():
        look: dict[str, Any] = {"key": f"note-{concept}", "icon": ":material/edit:", "size": "small"}
        arguments = (study, result, concept, note, suggestion)
        st.button("Edit" if note else "Name it", on_click=_note_dialog, args=arguments, **look)


@dialogs.dialog("Name this concept")
def _note_dialog(study: Study, result: GroupedRun, concept: int, note: Note | None, suggestion: str) -> None:
    tiles = if_stored(thumbnails.concept_tiles, study, result, concept, slice(4)) or []
    with st.container():
        gallery([Tile(tile.picture, hint=tile.hint) for tile in tiles], key="naming", columns=4)
    with st.form("note", border=False):
        name = st.text_input("Name", note.name if note else suggestion, MAX_NAME, placeholder="red face")
        about = "Valid: a real mark of the class. Spurious: something that the model should not rely on."
        verdict = st.segmented_control(
            "Verdict",
            VERDICTS,
            default=note.verdict if note else None,
            format_func=lambda verdict: verdict.title(),
            help=about,
        )
        typed = st.text_area("Note", note.text if note else "", max_chars=MAX_TEXT)
        dialogs.save_button(
            lambda seen: save_note(
                study, result, concept, name=name, verdict=verdict, text=typed, replaces=seen
            ),
            seen=note,
            latest=lambda: class_notes(study, result).by_concept.get(concept),
            shown=lambda one: "\n".join(filter(None, (one.name, one.verdict, one.text))) if one else "",
        )


def note_text(note: Note) -> None:
    verdict = text.tag(note.verdict) if note.verdict else ""
    text.say(text.bold(note.name or "Unnamed"), " ", verdict, note.text and f"\n{note.text}")


def _unmatched(study: Study, result: GroupedRun, notes: ClassNotes) -> None:
    if not notes.unmatched:
        return
    text.heading("Notes without a concept")
    text.hint("These were written on concepts that the current grouping doesn't have. They return with them.")
    free = [concept for concept in range(len(result.found.concepts)) if concept not in notes.by_concept]
    for note in notes.unmatched:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            note_text(note)
            if (own := noted_view(study, note)) != (result.run.selection, result.grouping):
                links.link("concepts", **view_parameters(*own)).show("See its concept", "undo")
            if may_change():
                chosen = st.selectbox(
                    "Give it to",
                    free,
                    None,
                    notes.name,
                    key=f"move-{note.id}",
                    placeholder="Give it to…",
                    label_visibility="collapsed",
                    width=180,
                )
                if chosen is not None:
                    with in_place():
                        move_note(study, result, note, chosen)
                        st.rerun()
                with st.popover("Delete"):
                    st.button(
                        "Delete this note for good",
                        key=f"delete-{note.id}",
                        on_click=on_click(delete_note, study, note),
                    )
