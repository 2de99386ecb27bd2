"""What the user has decided about an audit's findings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from fieldmarks.study.study import Study

Choice = Literal["confirmed", "dismissed"]
DECISIONS_FILE = "decisions.json"


@dataclass(frozen=True)
class Decision:
    """It keeps enough of its finding to know it in a later audit, and to be shown without it."""

    choice: Choice
    finding: str
    kind: str
    labels: list[str]
    text: str
    boxes: dict[str, tuple[float, float, float, float] | None]  # of some of its photos
    corrections: dict[str, str] = field(default_factory=dict)  # file → the label that the user agreed to


@dataclass(frozen=True)
class Decisions:
    each: list[Decision] = field(default_factory=list)


def saved_decisions(study: Study) -> list[Decision]:
    return study.read(DECISIONS_FILE, Decisions()).each


def change_decisions(study: Study, change: Callable[[list[Decision]], list[Decision]]) -> None:
    study.edit(DECISIONS_FILE, Decisions(), lambda saved: Decisions(change(saved.each)))
