"""Work that a page can hand to a worker."""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, ParamSpec, Protocol, TypeVar, get_type_hints

from pydantic_core import to_jsonable_python

from fieldmarks.storage.files import adapter
from fieldmarks.tasks.session import NORMAL, NotComputedError, OutOfDateError, Request, Session

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

MOST_RESTARTS = 20


class Subject(Protocol):
    """What the machinery needs of a study."""

    id: str
    session: Session

    @property
    def scope(self) -> str:
        """A digest of what all of its results depend on."""

    @property
    def has_model(self) -> bool:
        """Whether another process could work on it."""


class Task(Generic[Arguments, Result]):
    """A function whose first argument is a study or a session, and whose others have a JSON form."""

    def __init__(self, function: Callable[Arguments, Result], title: str | None, priority: int) -> None:
        functools.update_wrapper(self, function)
        self.function, self.title, self.priority = function, title, priority
        self.name = f"{function.__module__}:{function.__name__}"
        self._signature = inspect.signature(function)

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return self._run(*self.bound(args, kwargs))
        except NotComputedError as error:
            if error.request is None and self.title:  # the innermost task asks, so that pages share its job
                error.request = self.request(*args, **kwargs)
            raise

    def request(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Request:
        subject, arguments = self.bound(args, kwargs)
        study = None if isinstance(subject, Session) else subject.id
        title = (self.title or "").format(**arguments)
        return Request(self.name, study, to_jsonable_python(arguments), title, self.priority)

    def bound(self, args: tuple, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The subject, and the other arguments by name."""
        call = self._signature.bind(*args, **kwargs)
        call.apply_defaults()
        (_, subject), *arguments = call.arguments.items()
        return subject, dict(arguments)

    def parsed(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """From their JSON form."""
        return {name: adapter(self.kinds[name]).validate_python(value) for name, value in arguments.items()}

    def subject(self, study: str | None, session: Session) -> Any:
        return self.kinds[next(iter(self._signature.parameters))].load(study, session) if study else session

    @functools.cached_property
    def kinds(self) -> dict[str, Any]:
        return get_type_hints(self.function)

    def _run(self, subject: Any, arguments: dict[str, Any]) -> Result:
        function: Callable[..., Result] = self.function
        return function(subject, **arguments)


def task(
    title: str, priority: int = NORMAL
) -> Callable[[Callable[Arguments, Result]], Task[Arguments, Result]]:
    """The title is formatted with the call's arguments."""
    return lambda function: Task(function, title, priority)


def if_stored(
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result | None:
    """In a reading session: the result, or None if it has yet to be computed."""
    try:
        return function(*args, **kwargs)
    except NotComputedError:
        return None


def settled(work: Callable[[], Result]) -> Result:
    """The work's result, from a run during which the study's settings did not change."""
    for _ in range(MOST_RESTARTS):
        with suppress(OutOfDateError):
            return work()
    return work()
