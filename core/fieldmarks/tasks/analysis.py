"""Steps whose results are stored. Each says once, in its signature, what it is computed from.

```
@analysis("Score {selection.label}")
def score(study: Study, selection: Selection, source: AnnotationSource) -> Scores: ...
```

Its key is a digest of its name, the study's scope, and the state of each argument. Its result goes into the
study's exports for as long as that key holds.
"""

import functools
import inspect
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_type_hints

from pydantic_core import to_json

from fieldmarks.errors import FieldmarksError
from fieldmarks.storage.files import digest
from fieldmarks.tasks.session import NORMAL
from fieldmarks.tasks.task import Arguments, Result, Subject, Task

# Who makes a missing result: a worker; anyone, a page too, as it is light and needs no model; or nobody, as
# it is state that others `put`, and the function only says what stands in for it.
Maker = Literal["worker", "anyone", "nobody"]

ANALYSES: dict[str, "Analysis"] = {}
_SCOPE_DIGITS = 10  # a key starts with the scope's, so that a model's results can be listed


@dataclass(frozen=True)
class Reads:
    """In `Annotated`: the argument stands for something that can change, such as a file.

    `state(study, argument)` takes its place in the key. A class says the same by a `state(study)` method.
    """

    state: Callable[[Any, Any], object]


class Analysis(Task[Arguments, Result]):
    def __init__(
        self,
        function: Callable[Arguments, Result],
        title: str | None,
        priority: int,
        maker: Maker,
        reads: Callable[..., object] | None,
        exported: bool,
        shows: Callable[[Any, Any], Iterable[str]] | None,
    ) -> None:
        super().__init__(function, title, priority)
        self.maker, self.reads, self.exported, self.shows = maker, reads, exported, shows
        # Without the module, so that moving the function keeps its results.
        assert ANALYSES.setdefault(function.__name__, self).name == self.name

    def key(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        return self._key(*self.bound(args, kwargs))

    def stored(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result | None:
        study, arguments = self.bound(args, kwargs)
        return study.session.store.get(self.kind, self._key(study, arguments))

    def is_stored(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> bool:
        """Without reading it, so it may yet turn out to be damaged."""
        study, arguments = self.bound(args, kwargs)
        return study.session.store.has(self.kind, self._key(study, arguments))

    def put(self, result: Result, *args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        self._put(result, *self.bound(args, kwargs))

    def stored_calls(self, study: Subject) -> Iterator[dict[str, Any]]:
        """The arguments of each result that is stored for the study's model. It may be for other photos."""
        for origin in set(study.session.store.origins(self.kind, study.scope[:_SCOPE_DIGITS])) - {b""}:
            name, arguments = json.loads(origin)
            if name == self.function.__name__:
                yield self.parsed(arguments)

    @functools.cached_property
    def kind(self) -> Any:
        """Of its result, but for None."""
        return next(iter(get_args(self.kinds["return"])), self.kinds["return"])

    def _run(self, subject: Any, arguments: dict[str, Any]) -> Result:
        if (result := subject.session.store.get(self.kind, self._key(subject, arguments))) is not None:
            return result
        if self.maker == "worker":
            subject.session.require_computing()
        result = super()._run(subject, arguments)
        if self.maker == "worker":
            self._put(result, subject, arguments)
        elif self.maker == "anyone":
            with suppress(FieldmarksError):  # it is light, so a store that can't be written does no harm
                self._put(result, subject, arguments)
        return result

    def _put(self, result: Result, study: Subject, arguments: dict[str, Any]) -> None:
        # The key is taken anew, as the work may have found that a photo can't be read.
        origin = to_json([self.function.__name__, arguments]) if self.exported else b""
        study.session.store.put(self._key(study, arguments), result, origin)

    def _key(self, study: Subject, arguments: dict[str, Any]) -> str:
        states = [self._state(study, name, value) for name, value in arguments.items()]
        if self.reads:
            states.append(self.reads(study, *(arguments[name] for name in self._read_arguments)))
        scope = study.scope
        return scope[:_SCOPE_DIGITS] + digest(scope, self.function.__name__, states)[_SCOPE_DIGITS:]

    def _state(self, study: Subject, name: str, value: Any) -> object:
        if name in self._annotated:
            return self._annotated[name].state(study, value)
        return value.state(study) if hasattr(value, "state") else value

    @functools.cached_property
    def _annotated(self) -> dict[str, Reads]:
        hints = get_type_hints(self.function, include_extras=True).items()
        notes = ((name, note) for name, hint in hints for note in getattr(hint, "__metadata__", ()))
        return {name: note for name, note in notes if isinstance(note, Reads)}

    @functools.cached_property
    def _read_arguments(self) -> list[str]:
        return list(inspect.signature(self.reads).parameters)[1:] if self.reads else []


def analysis(
    title: str | None = None,
    priority: int = NORMAL,
    *,
    maker: Maker = "worker",
    reads: Callable[..., object] | None = None,
    exported: bool = True,
    shows: Callable[[Any, Any], Iterable[str]] | None = None,
) -> Callable[[Callable[Arguments, Result]], Analysis[Arguments, Result]]:
    """Without a `title` it is part of another's job.

    `reads(study, ...)` gives the state of what it reads beyond its arguments, and takes any of them by name.
    What is not `exported` goes into an export only if another's `shows(study, result)` asks for it; that
    function returns the photos which the result's pages show.
    """
    return lambda function: Analysis(function, title, priority, maker, reads, exported, shows)
