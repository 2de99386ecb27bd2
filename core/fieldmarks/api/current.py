"""Every call of the API answers for the study's files as they are at that moment."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, TypeVar

from fieldmarks.study.model import follow_code
from fieldmarks.tasks.task import Arguments, Result, settled

Holder = TypeVar("Holder")


def current(
    method: Callable[Concatenate[Holder, Arguments], Result],
) -> Callable[Concatenate[Holder, Arguments], Result]:
    """For a method of an object that has a `study`."""

    @functools.wraps(method)
    def run(self: Any, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        def attempt() -> Result:
            self.study.refresh()
            follow_code(self.study)
            return method(self, *args, **kwargs)

        return settled(attempt)

    return run
