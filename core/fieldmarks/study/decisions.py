"""What the user has decided about an audit's findings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from fieldmarks.storage.records import change_record, read_record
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
    path = study.folder / DECISIONS_FILE
    return read_record(Decisions, path).each if path.exists() else []


def change_decisions(study: Study, change: Callable[[list[Decision]], list[Decision]]) -> None:
    change_record(
        Decisions, study.folder / DECISIONS_FILE, lambda old: Decisions(change(old.each if old else []))
    )
