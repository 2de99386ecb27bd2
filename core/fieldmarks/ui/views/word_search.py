"""Concepts found by words: a search of the whole study, and a class's expected field marks."""

from dataclasses import replace
from typing import Any

import streamlit as st

from fieldmarks.analyses.concepts import GroupedRun, grouped_run
from fieldmarks.analyses.notes import class_notes
from fieldmarks.analyses.words.kept_search import explored_views, kept_search
from fieldmarks.analyses.words.names import stored_suggestions
from fieldmarks.analyses.words.searching import Hit, field_marks, search_concepts
from fieldmarks.models.helpers import ENCODER
from fieldmarks.models.outputs import readable
from fieldmarks.statistics import percent
from fieldmarks.study.study import Study
from fieldmarks.study.words import MAX_PHRASE, expect_marks, own_words, phrases_in
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.failures import attempt, notice
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.views.concept_rows import no_concepts
from fieldmarks.ui.views.words import can_encode, with_encoder
from fieldmarks.ui.waiting import may_change, may_compute, wait

PAGE_SIZE = 28
SEARCHED_IN_PAGE = 30  # classes; for more, a worker reads their names


def search_box() -> str:
    example = "Search the concepts: watermark, grass…"
    look: dict[str, Any] = {"max_chars": MAX_PHRASE, "icon": ":material/search:", "width": 340}
    return " ".join(links.typed("search", "Search the concepts", placeholder=example, **look).split())[
        :MAX_PHRASE
    ]


def search_results(study: Study, wanted: str) -> None:
    explored = explored_views(study)
    links.link("classes").show("All classes", "arrow_back")
    if not explored:
        text.callout(
            "No class has been explored yet, so there are no concepts to search. Open a class first."
        )
        return
    if (hits := _hits(study, wanted, len(explored))) is None:
        return
    total = len(study.catalogue.classes) or len(explored)
    text.say(
        text.bold(f"{text.count(len(hits), 'concept') if hits else 'No concept'} for “{wanted}”"),
        text.quiet(f"in the {len(explored):,} of {text.count(total, 'class')} explored so far"),
    )
    shown = links.paged(hits, PAGE_SIZE)
    for is_clear in (True, False):
        tiles = [
            replace(
                _cover(study, grouped_run(study, *explored[hit.label]), hit.concept),
                badge=readable(hit.label),
            )
            for hit in shown
            if hit.is_clear == is_clear
        ]
        if tiles and not is_clear:
            text.heading("Less sure", level=3)
        gallery(tiles, key=f"hits-{is_clear}", width=170)


def _hits(study: Study, wanted: str, classes: int) -> list[Hit] | None:
    """By look if the encoder is there, and otherwise by name."""
    found = with_encoder(kept_search, study, wanted, True, what="matches by look")
    if not (found or can_encode(study)):
        if classes <= SEARCHED_IN_PAGE or not may_compute(study):
            return search_concepts(study, wanted, False)
        found = wait(kept_search, study, wanted, False)
    return found.each if found else None


def expected_marks(study: Study, result: GroupedRun) -> None:
    label = result.run.selection.label
    phrases = own_words(study).expected.get(label, [])
    if not result.found.concepts:
        no_concepts(result)
        return
    if ENCODER.is_off and not phrases:
        text.hint(f"This needs the image-text encoder, which is switched off by {ENCODER.variable}.")
        return
    # The field keeps the list that it was opened with, so that another's change can't wipe what is typed.
    seen = links.view_state().setdefault("expected", phrases)
    with st.form("expected", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        typed = st.text_input(
            "What should tell this class apart?",
            ", ".join(seen),
            2000,
            placeholder="white wing bar, red face",
            disabled=not may_change(),
        )
        if st.form_submit_button("Check", type="primary", disabled=not may_change()):
            with attempt("expected"):
                expect_marks(study, label, phrases_in(typed or ""), replaces=seen)
                del links.view_state()["expected"]
                st.rerun()
    notice("expected")
    if not phrases:
        text.hint("List the marks that an expert would look for, and see which of them the model uses.")
        return
    found = with_encoder(field_marks, study, result.run.selection, result.grouping, phrases, what="answers")
    if found is None:
        return
    for number, (phrase, concepts) in enumerate((found.used | found.unclear).items()):
        if phrase in found.used:
            share = sum(result.found.concepts[concept].share for concept in concepts)
            verdict, remark = text.tag("uses", "good"), f"{percent(share)} of the relevance"
        else:
            verdict, remark = text.tag("unclear"), "Do you see it in these?"
        text.heading(verdict, phrase, text.quiet(remark), level=3)
        gallery([_cover(study, result, one) for one in concepts], key=f"used-{number}", width=170)
    for phrase in found.unused:
        text.heading(text.tag("seems not to use", "warning"), phrase, level=3)
    if found.instead:
        text.heading("What else it uses" if found.used else "What it uses instead", level=3)
        gallery([_cover(study, result, one) for one in found.instead], key="instead", width=170)
    text.hint(
        "An image-text encoder matches your words with the concepts, and can be wrong. Check the pictures."
    )


def _cover(study: Study, result: GroupedRun, concept: int) -> Tile:
    title = class_notes(study, result).title(concept, stored_suggestions(study, result))
    share = f"{percent(result.found.concepts[concept].share)} of the relevance"
    return thumbnails.concept_cover(study, result, concept, title, share)
