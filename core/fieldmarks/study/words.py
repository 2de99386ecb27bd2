"""The user's own words: those added to the vocabulary, and the field marks expected of each class."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from fieldmarks.errors import FieldmarksError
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
    return study.read(WORDS_FILE, OwnWords())


def change_vocabulary(study: Study, *, added: Iterable[str] = (), removed: Iterable[str] = ()) -> None:
    """As a difference, so that what someone else has added meanwhile stays."""
    _change(study, lambda saved: replace(saved, vocabulary=_merged(saved.vocabulary, added, removed)))


def expect_marks(study: Study, label: str, marks: list[str], *, replaces: list[str] | None = None) -> None:
    """`replaces` is the list as the editor last saw it. What someone else has added since then stays."""

    def change(saved: OwnWords) -> OwnWords:
        kept = [] if replaces is None else saved.expected.get(label, [])
        return replace(saved, expected=saved.expected | {label: _merged(kept, marks, replaces or ())})

    _change(study, change)


def _merged(saved: list[str], added: Iterable[str], removed: Iterable[str]) -> list[str]:
    gone = set(removed)
    return phrases_in([*(phrase for phrase in saved if phrase not in gone), *added])


def _change(study: Study, change: Callable[[OwnWords], OwnWords]) -> None:
    study.edit(WORDS_FILE, OwnWords(), change)
