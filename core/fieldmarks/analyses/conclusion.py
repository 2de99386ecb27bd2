"""What can be said about a class's shortcuts. The user's verdicts come first, and nothing is cleared."""

from dataclasses import dataclass
from typing import Literal

from fieldmarks.analyses.notes import ClassNotes
from fieldmarks.analyses.shortcuts import Shortcuts


@dataclass(frozen=True)
class Statement:
    """Its words follow the name."""

    kind: Literal["spurious", "possible shortcut", "overruled"]
    name: str
    words: str
    concept: int | None  # None for a note that no concept of this grouping has


def statements(notes: ClassNotes, tested: Shortcuts | None) -> list[Statement]:
    """The gravest first."""
    found = []
    for concept in sorted(concept for concept in notes.by_concept if notes.verdict(concept) == "spurious"):
        effect = f" {tested.of(concept).removal.sentence}" if tested else ""
        found.append(Statement("spurious", notes.name(concept), f"was marked as spurious.{effect}", concept))
    for note in (note for note in notes.unmatched if note.verdict == "spurious"):
        words = "was marked as spurious, under other settings than these."
        found.append(Statement("spurious", note.name or "A concept", words, None))
    for evidence in (evidence for evidence in (tested.ranking if tested else ()) if evidence.flagged):
        concept, signs = evidence.concept, f"it matters to the prediction, and it lies {evidence.place}."
        if notes.verdict(concept) is None:
            found.append(
                Statement("possible shortcut", notes.name(concept), f"may be a shortcut: {signs}", concept)
            )
        elif notes.verdict(concept) == "valid":
            found.append(
                Statement("overruled", notes.name(concept), f"was marked as valid, though {signs}", concept)
            )
    return sorted(found, key=lambda statement: statement.kind == "overruled")


def limits(tested: Shortcuts | None) -> str:
    """What the test covers, which is said whatever it found."""
    if not (tested and tested.ranking):
        return "This class has not been tested for shortcuts."
    knows_object = any(evidence.outside is not None for evidence in tested.ranking)
    photos = len({file for evidence in tested.ranking for file in evidence.removal.by_file})
    caught = "lies outside the object, stays at a fixed place" if knows_object else "stays at a fixed place"
    missed = "a mark on the object" if knows_object else "a mark that moves about, a telling background"
    return (
        f"This test cannot clear the model. On {photos} photos it flags only a concept that "
        f"matters and {caught} "
        f"or is on the border. It misses {missed}, and a cue in the whole image, such as a colour cast. "
        "Look through the pictures, and mark what doesn't belong as spurious."
    )
