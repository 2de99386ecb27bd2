"""One concept: all its photos, whether it matters, and the neurons and detectors behind it."""

import streamlit as st

from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.notes import class_notes
from fieldmarks.analyses.shortcuts import shortcuts
from fieldmarks.analyses.words.names import stored_suggestions
from fieldmarks.study.study import Study
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.failures import in_place
from fieldmarks.ui.gallery import gallery
from fieldmarks.ui.views import detectors
from fieldmarks.ui.views.concept_rows import (
    concept_facts,
    concept_title,
    known_suspects,
    note_button,
    shortcut_tags,
    suggestion_buttons,
)
from fieldmarks.ui.views.findings import finding_link
from fieldmarks.ui.views.presence import all_photos
from fieldmarks.ui.views.shortcuts import details
from fieldmarks.ui.waiting import need, wait

PAGE_SIZE = 32


def concept_detail(study: Study, result: GroupedRun, concept: int) -> None:
    notes, facts, run = class_notes(study, result), result.found.concepts[concept], result.run
    suggestions = stored_suggestions(study, result)
    with st.container(horizontal=True, vertical_alignment="center"):
        tag = shortcut_tags(study, result).get(concept, "")
        concept_title(notes, concept, tag, level=2, suggestions=suggestions)
        note_button(study, result, notes, concept)
        if (suspects := known_suspects(study, result)) and (finding := suspects.by_concept.get(concept)):
            finding_link(finding).show("Its finding and repair", "build")
        links.link("concepts").show("All concepts", "arrow_back")
    concept_facts(result, concept)
    suggestion_buttons(study, result, notes, concept, suggestions)
    if (note := notes.by_concept.get(concept)) and note.text:
        text.callout(note.text)
    shown = links.paged(list(range(len(facts.exemplars))), PAGE_SIZE)
    gallery(
        need(thumbnails.concept_tiles, study, result, concept, slice(shown[0], shown[-1] + 1)),
        key="members",
        columns=8,
    )
    neurons = (
        f"{layer} · {channel}" for layer, channel in (run.neurons[position] for position in facts.neurons)
    )
    text.hint("Its main ", text.term("neuron", "neurons"), ": ", ",  ".join(neurons))

    text.heading("Does it matter?")
    arguments = (study, run.selection, result.grouping, study.record.annotations)
    with in_place():
        if found := wait(shortcuts, *arguments, button="Test by removing it"):
            details(study, result, notes, found.of(concept))
    text.heading("Which photos have it?")
    with in_place():
        all_photos(study, result, concept, notes.name(concept))
    detectors.behind_concept(study, result, concept)
