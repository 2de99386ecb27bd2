"""What can be said about a class's shortcuts. The user's verdicts come first, and nothing is cleared."""

from dataclasses import dataclass
from typing import Literal

from fieldmarks.analyses.notes import ClassNotes
from fieldmarks.analyses.shortcuts import Shortcuts
from fieldmarks.analyses.suspects import Suspects


@dataclass(frozen=True)
class Statement:
    """Its words follow the name."""

    kind: Literal["spurious", "shortcut", "overruled"]
    name: str
    words: str
    concept: int | None  # None for a note that no concept of this grouping has


def statements(notes: ClassNotes, tested: Shortcuts | None, suspects: Suspects | None) -> list[Statement]:
    """The gravest first."""
    found = []
    for concept in sorted(concept for concept in notes.by_concept if notes.verdict(concept) == "spurious"):
        effect = f" {tested.of(concept).removal.sentence}" if tested else ""
        found.append(Statement("spurious", notes.name(concept), f"was marked as spurious.{effect}", concept))
    for note in (note for note in notes.unmatched if note.verdict == "spurious"):
        words = "was marked as spurious, under other settings than these."
        found.append(Statement("spurious", note.name or "A concept", words, None))
    for concept, finding in sorted(suspects.by_concept.items() if suspects else ()):
        if finding.level == "problem":
            name, size = notes.name(concept), f"{finding.size[0].lower()}{finding.size[1:]}"
            if notes.verdict(concept) is None:
                found.append(Statement("shortcut", name, f"is a shortcut: {size}", concept))
            elif notes.verdict(concept) == "valid":
                found.append(Statement("overruled", name, f"was marked as valid, though {size}", concept))
    return sorted(found, key=lambda statement: statement.kind == "overruled")
