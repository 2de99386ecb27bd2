"""Who is asking: someone who may compute, or a page that may only read what is stored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from fieldmarks.errors import FieldmarksError
from fieldmarks.tasks.store import Store

Item = TypeVar("Item")

# A job steps aside for a more urgent one.
QUICK, NORMAL, BACKGROUND, IDLE = 0, 1, 2, 3


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int
    total: int
    later: float = 0  # the work after this stage, counted in its items
    preview: Any = None  # something finished that a page can show already
    counts_items: bool = True  # whether `done` and `total` mean something to a reader
    is_news: bool = False  # it is said even if it ends at once
    part: str = ""  # what is being done for the item in hand, where each takes long


@dataclass(frozen=True)
class Request:
    """A call of a task, in a form that another process can carry out."""

    task: str
    study: str | None
    arguments: dict[str, Any]
    title: str
    priority: float


class NotComputedError(Exception):
    """A reading session needs something that isn't stored. Running `request` stores it."""

    def __init__(self, request: Request | None = None) -> None:
        self.request = request


class OutOfDateError(FieldmarksError):
    """The study's settings have just changed under the work, which has to start again."""


@dataclass
class Session:
    computes: bool = True
    device: str = "auto"
    report: Callable[[Progress], None] = lambda progress: None  # it cancels the work by raising
    store: Store = field(default_factory=Store)
    is_exploring: bool = (
        True  # or else the work is our own, and leaves each class to open as the user left it
    )

    def require_computing(self) -> None:
        if not self.computes:
            raise NotComputedError

    def steps(self, stage: str, items: Sequence[Item], *, later: float = 0) -> Iterator[Item]:
        for done, item in enumerate(items):
            self.report(Progress(stage, done, len(items), later))
            yield item
        self.report(Progress(stage, len(items), len(items), later))

    def whole_steps(self, stage: str, items: Sequence[Item]) -> Iterator[Item]:
        """`steps` whose own parts are named, but not counted."""
        report = self.report
        try:
            for done, item in enumerate(items):
                self.report = partial(_report_instead, report, Progress(stage, done, len(items)))
                self.report(Progress("Starting", 0, 0))
                yield item
        finally:
            self.report = report


def _report_instead(report: Callable[[Progress], None], step: Progress, part: Progress) -> None:
    report(part if part.is_news else replace(step, part=part.stage))
