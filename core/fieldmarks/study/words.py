"""The user's own words: those added to the vocabulary, and the field marks expected of each class."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from fieldmarks.errors import FieldmarksError
from fieldmarks.storage.records import change_record, read_record
from fieldmarks.study.study import Study

WORDS_FILE = "words.json"
MAX_PHRASES, MAX_PHRASE = 500, 120


@dataclass(frozen=True)
class OwnWords:
    vocabulary: list[str] = field(default_factory=list)
    expected: dict[str, list[str]] = field(default_factory=dict)  # by class


def phrases_in(text: str | Iterable[str]) -> list[str]:
    """As people type a list: with commas, semicolons or lines between. Each comes once."""
    parts = re.split(r"[,;，、\r\n]", text) if isinstance(text, str) else text
    found: dict[str, str] = {}
    for phrase in filter(None, (" ".join(part.split()) for part in parts)):
        found.setdefault(phrase.casefold(), phrase)
    if len(found) > MAX_PHRASES or any(len(phrase) > MAX_PHRASE for phrase in found):
        raise FieldmarksError(
            f"Give up to {MAX_PHRASES} phrases of up to {MAX_PHRASE} characters, with commas between them."
        )
    return list(found.values())


def own_words(study: Study) -> OwnWords:
    path = study.folder / WORDS_FILE
    return read_record(OwnWords, path) if path.exists() else OwnWords()


def change_vocabulary(study: Study, *, added: Iterable[str] = (), removed: Iterable[str] = ()) -> None:
    """As a difference, so that what someone else has added meanwhile stays."""
    gone = set(removed)
    _change(
        study,
        lambda saved: replace(
            saved, vocabulary=phrases_in([*(word for word in saved.vocabulary if word not in gone), *added])
        ),
    )


def expect_marks(study: Study, label: str, marks: list[str]) -> None:
    _change(study, lambda saved: replace(saved, expected=saved.expected | {label: marks}))


def _change(study: Study, change: Callable[[OwnWords], OwnWords]) -> None:
    change_record(OwnWords, study.folder / WORDS_FILE, lambda saved: change(saved or OwnWords()))
