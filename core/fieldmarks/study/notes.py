"""Names, verdicts and notes on concepts, as they are saved."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from fieldmarks.concepts.recipe import Grouping, Recipe
from fieldmarks.study.study import Study

Verdict = Literal["valid", "spurious"]
VERDICTS: tuple[Verdict, ...] = ("valid", "spurious")
NOTES_FILE = "notes.json"
MAX_NAME, MAX_TEXT = 200, 20_000


@dataclass(frozen=True)
class NoteSettings:
    """Those under which a note's concept was found, so that it can be found again."""

    limit: int | None
    split: str | None
    recipe: Recipe
    grouping: Grouping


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
    settings: NoteSettings | None = None  # format 1 did not keep them


@dataclass(frozen=True)
class Notebook:
    notes: list[Note] = field(default_factory=list)


def saved_notes(study: Study, label: str | None = None) -> list[Note]:
    """A class's, or all."""
    return [note for note in study.read(NOTES_FILE, Notebook()).notes if label in (None, note.label)]


def change_notes(study: Study, change: Callable[[list[Note]], list[Note]]) -> None:
    """`change` gets those of all classes, and no other edit comes in between."""
    study.edit(NOTES_FILE, Notebook(), lambda book: Notebook(change(book.notes)))


def delete_note(study: Study, note: Note) -> None:
    change_notes(study, lambda notes: [other for other in notes if other != note])
