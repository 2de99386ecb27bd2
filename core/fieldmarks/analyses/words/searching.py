"""Concepts found by words: in a whole study, and among the field marks that a class should have."""

import re
from dataclasses import dataclass

from fieldmarks.analyses.classes import summarise_classes
from fieldmarks.analyses.concepts import GroupedRun, grouped_run
from fieldmarks.analyses.discovery import stored_run
from fieldmarks.analyses.notes import class_notes
from fieldmarks.analyses.selection import Selection, usual_view
from fieldmarks.analyses.words.encoding import naming_state, phrase_encoder
from fieldmarks.analyses.words.names import concept_words, stored_suggestions
from fieldmarks.concepts.recipe import Grouping
from fieldmarks.study.study import Study
from fieldmarks.study.words import own_words
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.task import task
from fieldmarks.words.naming import Match


@dataclass(frozen=True)
class Hit:
    label: str
    concept: int
    name: str
    share: float  # of the class's relevance
    is_clear: bool  # or else it is only possible


@dataclass(frozen=True)
class FieldMarks:
    """What a class should be told by, beside what it is told by. Concepts come largest share first."""

    used: dict[str, list[int]]  # phrase → its concepts
    unclear: dict[str, list[int]]  # phrase → the concepts that may hold it
    unused: list[str]
    instead: list[int]  # the concepts that no phrase describes


def explored_classes(study: Study) -> dict[str, GroupedRun]:
    labels = study.catalogue.classes or summarise_classes(study)
    views = {label: usual_view(study, label) for label in labels if stored_run(study, label)}
    return {label: grouped_run(study, *view) for label, view in views.items() if view}


@task("Search the concepts for “{text}”")
def search_concepts(study: Study, text: str, by_look: bool) -> list[Hit]:
    """Those whose name or sure suggestion has the text and, `by_look`, those that it describes."""
    hits, encode = [], phrase_encoder(study)
    for label, result in explored_classes(study).items():
        described = concept_words(study, result.run.selection, result.grouping).each if by_look else []
        notes, suggestions = class_notes(study, result), stored_suggestions(study, result)
        for number, concept in enumerate(result.found.concepts):
            note = notes.by_concept.get(number)
            words = [note.name if note else "", (suggestions and suggestions[number].name) or ""]
            is_named = re.search(rf"(?<!\w){re.escape(text)}", "\n".join(words), re.IGNORECASE)
            match = described[number].match(text, encode) if described else Match.NONE
            if match or is_named:
                is_clear = bool(is_named) or match == Match.CLEAR
                hits.append(Hit(label, number, notes.name(number), concept.share, is_clear))
    return sorted(hits, key=lambda hit: (not hit.is_clear, -hit.share))


@analysis("Look for the expected marks of {selection.label}", reads=naming_state)
def field_marks(study: Study, selection: Selection, grouping: Grouping, phrases: list[str]) -> FieldMarks:
    concepts, encode = grouped_run(study, selection, grouping).found.concepts, phrase_encoder(study)
    described = concept_words(study, selection, grouping).each
    major = [number for number, concept in enumerate(concepts) if not concept.is_minor]
    by_match: dict[Match, dict[str, list[int]]] = {match: {} for match in Match}
    for phrase in phrases:
        matches = {number: described[number].match(phrase, encode) for number in major}
        best = max(matches.values(), default=Match.NONE)
        by_match[best][phrase] = [number for number in major if matches[number] == best]
    used, unclear = by_match[Match.CLEAR], by_match[Match.POSSIBLE]
    taken = {number for found in (used | unclear).values() for number in found}
    return FieldMarks(used, unclear, list(by_match[Match.NONE]), [n for n in major if n not in taken])


def stored_field_marks(study: Study, result: GroupedRun) -> FieldMarks | None:
    phrases = own_words(study).expected.get(result.run.selection.label)
    return field_marks.stored(study, result.run.selection, result.grouping, phrases) if phrases else None
