"""Which concept each of the user's notes is about. A note follows its concept by where it lies."""

import os
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.concepts.places import agreement
from fieldmarks.concepts.recipe import recipe_name
from fieldmarks.errors import EditConflictError, FieldmarksError
from fieldmarks.study.notes import (
    MAX_NAME,
    MAX_TEXT,
    VERDICTS,
    Note,
    NoteSettings,
    Verdict,
    change_notes,
    saved_notes,
)
from fieldmarks.study.study import Study
from fieldmarks.words.naming import Suggestion

ANCHORS, ANCHOR_SIDE = 16, 14
SAME_CONCEPT = 0.5


@dataclass(frozen=True)
class ClassNotes:
    by_concept: dict[int, Note]
    unmatched: list[Note]

    def name(self, concept: int) -> str:
        return self.by_concept[concept].name if self.is_named(concept) else f"Concept {concept + 1}"

    def is_named(self, concept: int) -> bool:
        return concept in self.by_concept and bool(self.by_concept[concept].name)

    def suggestion(self, concept: int, suggestions: list[Suggestion] | None) -> Suggestion:
        """Empty for a concept that the user has named."""
        return Suggestion([], False) if self.is_named(concept) or not suggestions else suggestions[concept]

    def title(self, concept: int, suggestions: list[Suggestion] | None) -> str:
        """Its name, or a sure suggestion as a question."""
        return f"{name}?" if (name := self.suggestion(concept, suggestions).name) else self.name(concept)

    def verdict(self, concept: int) -> Verdict | None:
        return note.verdict if (note := self.by_concept.get(concept)) else None


def class_notes(study: Study, result: GroupedRun) -> ClassNotes:
    return _placed(saved_notes(study, result.run.selection.label), result)


def save_note(
    study: Study,
    result: GroupedRun,
    concept: int,
    *,
    name: str,
    verdict: Verdict | None,
    text: str,
    replaces: Note | None,
) -> None:
    """`replaces` is the note as the editor last saw it. If it has changed since, nothing is overwritten."""
    if verdict not in (*VERDICTS, None):
        raise FieldmarksError(f"The verdict must be 'valid', 'spurious' or None, not {verdict!r}.")
    if len(name) > MAX_NAME or len(text) > MAX_TEXT:
        raise FieldmarksError(f"A name can have {MAX_NAME} characters and a note {MAX_TEXT:,}.")

    def change(notes: list[Note]) -> list[Note]:
        current = _placed(notes, result).by_concept.get(concept)
        if current and current != replaces:
            if (current.name, current.verdict, current.text) == (
                name.strip(),
                verdict,
                text,
            ):  # as after a double click
                return notes
            raise EditConflictError("Someone else saved a note on this concept while you were writing.")
        # An edit leaves a note where it was made, whichever grouping shows it now.
        place = current or _anchored(result, concept)
        note = replace(place, name=name.strip(), verdict=verdict, text=text)
        kept = [other for other in notes if other not in (current, replaces)]
        return [*kept, note] if note.name or verdict or text.strip() else kept

    change_notes(study, change)


def move_note(study: Study, result: GroupedRun, note: Note, concept: int) -> None:
    """Give an unmatched note to a concept that has none."""
    save_note(study, result, concept, name=note.name, verdict=note.verdict, text=note.text, replaces=note)


def _anchored(result: GroupedRun, concept: int) -> Note:
    """An empty note on the concept."""
    selection, sketches = result.run.selection, list(result.sketches(concept).items())[:ANCHORS]
    return Note(
        os.urandom(8).hex(),
        selection.label,
        selection.target,
        "",
        None,
        "",
        {file: _small(sketch).tolist() for file, sketch in sketches},
        recipe_name(selection.recipe),
        NoteSettings(selection.limit, selection.split, selection.recipe, result.grouping),
    )


def _placed(notes: list[Note], result: GroupedRun) -> ClassNotes:
    selection = result.run.selection
    notes = [note for note in notes if note.label == selection.label]
    fits = []
    if candidates := [note for note in notes if note.target == selection.target]:
        anchored = {file for note in candidates for file in note.anchors}
        for concept in range(len(result.found.concepts)):
            places = {
                file: _small(sketch) for file, sketch in result.sketches(concept).items() if file in anchored
            }
            for note in candidates:
                anchors = {file: np.array(sketch) for file, sketch in note.anchors.items()}
                fits.append((agreement(anchors, places, result.run.files), concept, note))
    by_concept: dict[int, Note] = {}
    for fit, concept, note in sorted(fits, key=lambda entry: -entry[0]):
        if fit >= SAME_CONCEPT and concept not in by_concept and note not in by_concept.values():
            by_concept[concept] = note
    return ClassNotes(by_concept, [note for note in notes if note not in by_concept.values()])


def _small(sketch: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(sketch).resize((ANCHOR_SIDE, ANCHOR_SIDE), Image.Resampling.BOX))
