"""Names, verdicts and notes on concepts, as they are saved."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from fieldmarks.storage.records import change_record, read_record
from fieldmarks.study.study import Study

Verdict = Literal["valid", "spurious"]
VERDICTS: tuple[Verdict, ...] = ("valid", "spurious")
NOTES_FILE = "notes.json"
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
    recipe: str = "exact"  # that it was made under, which in format 1 was the default


@dataclass(frozen=True)
class Notebook:
    notes: list[Note] = field(default_factory=list)


def saved_notes(study: Study, label: str | None = None) -> list[Note]:
    """A class's, or all."""
    path = study.folder / NOTES_FILE
    notes = read_record(Notebook, path).notes if path.exists() else []
    return [note for note in notes if label in (None, note.label)]


def change_notes(study: Study, change: Callable[[list[Note]], list[Note]]) -> None:
    """`change` gets those of all classes, and no other edit comes in between."""
    change_record(
        Notebook, study.folder / NOTES_FILE, lambda book: Notebook(change(book.notes if book else []))
    )


def delete_note(study: Study, note: Note) -> None:
    change_notes(study, lambda notes: [other for other in notes if other != note])
