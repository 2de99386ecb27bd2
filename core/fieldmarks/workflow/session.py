"""Who is asking: someone who may compute, or a page that may only read what is stored."""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar

from pydantic_core import to_jsonable_python

from fieldmarks.storage.store import Store

Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

# A job steps aside for a more urgent one.
QUICK, NORMAL, BACKGROUND = 0, 1, 2


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int
    total: int
    later: float = 0  # the work after this stage, counted in its items
    preview: Any = None  # something finished that a page can show already
    counts_items: bool = True  # whether `done` and `total` mean something to a reader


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


@dataclass
class Session:
    computes: bool = True
    device: str = "auto"
    report: Callable[[Progress], None] = lambda progress: None  # it cancels the work by raising
    store: Store = field(default_factory=Store)

    def require_computing(self) -> None:
        if not self.computes:
            raise NotComputedError

    def cached(
        self, kind: type[Result], key: str, compute: Callable[[], Result], *, light: bool = False
    ) -> Result:
        """The stored result, computed first if need be. A page may itself compute what is `light`."""
        result = self.store.get(kind, key)
        if result is None:
            if not light:
                self.require_computing()
            result = compute()
            self.store.put(key, result)
        return result

    def steps(self, stage: str, items: Sequence[Item], *, later: float = 0) -> Iterator[Item]:
        for done, item in enumerate(items):
            self.report(Progress(stage, done, len(items), later))
            yield item
        self.report(Progress(stage, len(items), len(items), later))


def task(
    title: str, priority: int = NORMAL
) -> Callable[
    [Callable[Concatenate[Item, Arguments], Result]], Callable[Concatenate[Item, Arguments], Result]
]:
    """Mark a function of a study or session as work that a page can hand to a worker."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        @functools.wraps(function)
        def run(subject: Any, *args: Any, **kwargs: Any) -> Result:
            try:
                return function(subject, *args, **kwargs)
            except NotComputedError as error:
                if error.request is None:  # the innermost task asks, so that pages share its job
                    error.request = request(subject, *args, **kwargs)
                raise

        def request(subject: Any, *args: Any, **kwargs: Any) -> Request:
            call = inspect.signature(function).bind(subject, *args, **kwargs)
            call.apply_defaults()
            arguments = dict(list(call.arguments.items())[1:])
            name = f"{function.__module__}:{function.__name__}"
            study = None if isinstance(subject, Session) else subject.id
            return Request(name, study, to_jsonable_python(arguments), title.format(**arguments), priority)

        run.request = request  # type: ignore[attr-defined]
        return run

    return decorate


def if_stored(
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result | None:
    """In a reading session: the result, or None if it has yet to be computed."""
    try:
        return function(*args, **kwargs)
    except NotComputedError:
        return None


def request_for(function: Callable[..., Any], *args: Any) -> Request:
    return function.request(*args)  # type: ignore[attr-defined]
