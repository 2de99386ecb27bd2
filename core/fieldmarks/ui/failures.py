"""Failures in plain words, shown where they happened."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import streamlit as st

from fieldmarks.tasks.failures import describe_failure
from fieldmarks.tasks.session import NotComputedError, OutOfDateError
from fieldmarks.ui import links, text

WHOLE_PAGE = "page"
log = logging.getLogger(__name__)


def show_failure(error: Exception) -> bool:
    text.callout(_message(error), tone="bad")
    return True


@contextmanager
def in_place() -> Iterator[None]:
    """For a part of a page. If it fails, the rest is still shown."""
    try:
        yield
    except (OutOfDateError, NotComputedError):
        raise
    except Exception as error:
        show_failure(error)


@contextmanager
def attempt(place: str) -> Iterator[None]:
    """For something that the user did. Its failure is the `notice` of that place, until the next attempt."""
    _forget(place)
    try:
        yield
    except Exception as error:
        links.view_state()[f"notice:{place}"] = _message(error)


def on_click(action: Callable[..., object], *arguments: object) -> Callable[[], None]:
    """A button's callback. If it fails, the page is drawn all the same, under a notice."""

    def run() -> None:
        with attempt(WHOLE_PAGE):
            action(*arguments)

    return run


def notice(place: str) -> None:
    with st.container():  # so that what follows keeps its place, and what is typed there
        if message := links.view_state().get(f"notice:{place}"):
            with st.container(horizontal=True, vertical_alignment="center"):
                text.callout(message, tone="bad")
                st.button("Dismiss", key=f"dismiss:{place}", on_click=_forget, args=[place])


def taken_upload(place: str, label: str, kinds: Sequence[str], **look: Any) -> Any:
    """A file, in the one run in which it arrives. The field is then empty again."""
    turn = st.session_state.get(f"uploads:{place}", 0)
    if file := st.session_state.get(f"upload:{place}:{turn}"):
        turn = st.session_state[f"uploads:{place}"] = turn + 1
    st.file_uploader(label, type=list(kinds), key=f"upload:{place}:{turn}", **look)
    return file


def _forget(place: str) -> None:
    links.view_state().pop(f"notice:{place}", None)


def _message(error: Exception) -> str:
    if (message := describe_failure(error)) is not None:
        return message
    log.error("A page failed", exc_info=error)
    return "Something went wrong inside Fieldmarks. Reload the page to try again; the server's log has more."
