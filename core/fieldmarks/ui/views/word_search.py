"""Concepts found by words: a search of the whole study, and a class's expected field marks."""

from dataclasses import replace

import streamlit as st

from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.notes import class_notes
from fieldmarks.analyses.words.names import stored_suggestions
from fieldmarks.analyses.words.searching import explored_classes, field_marks, search_concepts
from fieldmarks.models.outputs import readable
from fieldmarks.statistics import percent
from fieldmarks.study.study import Study
from fieldmarks.study.words import MAX_PHRASE, expect_marks, own_words, phrases_in
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.views.concept_rows import no_concepts
from fieldmarks.ui.views.words import can_encode, with_encoder
from fieldmarks.ui.waiting import may_change, wait

PAGE_SIZE = 28


def search_box() -> str:
    typed = st.text_input(
        "Search the concepts",
        placeholder="Search the concepts: watermark, grass…",
        max_chars=MAX_PHRASE,
        label_visibility="collapsed",
        icon=":material/search:",
        width=340,
        **links.bound("search", st.query_params.get("search", ""), resets=("page",)),
    )
    return " ".join((typed or "").split())[:MAX_PHRASE]


def search_results(study: Study, wanted: str) -> None:
    explored = explored_classes(study)
    links.link("classes").show("All classes", "arrow_back")
    if not explored:
        text.callout(
            "No class has been explored yet, so there are no concepts to search. Open a class first."
        )
        return
    arguments = (study, wanted, True)
    if can_encode(study):
        if (hits := wait(search_concepts, *arguments, whole=True)) is None:
            return
    elif (hits := with_encoder(search_concepts, *arguments, what="matches by look")) is None:
        hits = search_concepts(study, wanted, False)
    total = len(study.catalogue.classes) or len(explored)
    text.say(
        text.bold(f"{text.count(len(hits), 'concept') if hits else 'No concept'} for “{wanted}”"),
        text.quiet(f"in the {len(explored):,} of {text.count(total, 'class')} explored so far"),
    )
    shown = links.paged(hits, PAGE_SIZE)
    for is_clear in (True, False):
        tiles = [
            replace(_cover(study, explored[hit.label], hit.concept), badge=readable(hit.label))
            for hit in shown
            if hit.is_clear == is_clear
        ]
        if tiles and not is_clear:
            text.heading("Less sure", level=3)
        gallery(tiles, key=f"hits-{is_clear}", width=170)


def expected_marks(study: Study, result: GroupedRun) -> None:
    label = result.run.selection.label
    phrases = own_words(study).expected.get(label, [])
    if not result.found.concepts:
        no_concepts(result)
        return
    with st.form("expected", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        typed = st.text_input(
            "What should tell this class apart?",
            ", ".join(phrases),
            2000,
            placeholder="white wing bar, red face",
            disabled=not may_change(),
        )
        if st.form_submit_button("Check", type="primary", disabled=not may_change()):
            expect_marks(study, label, phrases := phrases_in(typed or ""))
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
