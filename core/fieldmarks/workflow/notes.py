"""Names, verdicts and notes on concepts. They are the user's, and follow a concept by where it lies."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from fieldmarks.concepts.places import agreement
from fieldmarks.errors import EditConflictError, FieldmarksError
from fieldmarks.storage.records import change_record, read_record
from fieldmarks.workflow.concepts import Findings
from fieldmarks.workflow.study import Study

Verdict = Literal["valid", "spurious"]
VERDICTS: tuple[Verdict, ...] = ("valid", "spurious")
NOTES_FILE = "notes.json"
ANCHORS, ANCHOR_SIDE = 16, 14
SAME_CONCEPT = 0.5
MAX_NAME, MAX_TEXT = 200, 20_000


@dataclass(frozen=True)
class Note:
    id: str
    label: str
    target: int
    name: str
    verdict: Verdict | None
    text: str
    anchors: dict[str, list[list[int]]]  # file → a small map of where the concept lay


@dataclass(frozen=True)
class Notebook:
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class ClassNotes:
    by_concept: dict[int, Note]
    unmatched: list[Note]

    def name(self, concept: int) -> str:
        note = self.by_concept.get(concept)
        return note.name if note and note.name else f"Concept {concept + 1}"


def class_notes(study: Study, result: Findings) -> ClassNotes:
    return _placed(read_record(Notebook, _path(study)) if _path(study).exists() else Notebook(), result)


def save_note(
    study: Study,
    result: Findings,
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
    selection = result.run.selection
    anchors = {
        file: _small(sketch).tolist() for file, sketch in list(result.sketches(concept).items())[:ANCHORS]
    }
    note = Note(os.urandom(8).hex(), selection.label, selection.target, name.strip(), verdict, text, anchors)

    def change(notebook: Notebook | None) -> Notebook:
        notebook = notebook or Notebook()
        current = _placed(notebook, result).by_concept.get(concept)
        if current is not None and current != replaces:
            raise EditConflictError("Someone else saved a note on this concept while you were writing.")
        replaced = {replaces.id} if replaces in notebook.notes and replaces else set()
        kept = [other for other in notebook.notes if other.id not in replaced]
        return Notebook([*kept, note] if note.name or verdict or text.strip() else kept)

    change_record(Notebook, _path(study), change)


def move_note(study: Study, result: Findings, note: Note, concept: int) -> None:
    """Give an unmatched note to a concept that has none."""
    save_note(study, result, concept, name=note.name, verdict=note.verdict, text=note.text, replaces=note)


def delete_note(study: Study, note: Note) -> None:
    change_record(
        Notebook,
        _path(study),
        lambda book: Notebook([other for other in (book or Notebook()).notes if other != note]),
    )


def _placed(notebook: Notebook, result: Findings) -> ClassNotes:
    selection = result.run.selection
    notes = [note for note in notebook.notes if note.label == selection.label]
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


def _path(study: Study) -> Path:
    return study.folder / NOTES_FILE
