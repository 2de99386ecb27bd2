"""Dialogs that stay open, with what is typed in them, when the page behind them is drawn again."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NoReturn, ParamSpec, TypeVar

import streamlit as st

from fieldmarks.errors import EditConflictError
from fieldmarks.ui import links, text
from fieldmarks.ui.failures import in_place

Arguments = ParamSpec("Arguments")
Saved = TypeVar("Saved")
Width = Literal["small", "large"]


@dataclass(frozen=True)
class _Open:
    title: str
    width: Width
    body: Callable[[], None]
    state: dict[str, Any] = field(default_factory=dict)


def dialog(
    title: str, width: Width = "small"
) -> Callable[[Callable[Arguments, None]], Callable[Arguments, None]]:
    """The function becomes a button's `on_click`. Its arguments are then what the user saw at the click."""

    def decorate(body: Callable[Arguments, None]) -> Callable[Arguments, None]:
        def opener(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
            _forget()
            links.view_state()["dialog"] = _Open(title, width, partial(body, *args, **kwargs))

        return opener

    return decorate


def show_open() -> None:
    if opened := links.view_state().get("dialog"):
        st.dialog(opened.title, width=opened.width, on_dismiss=_forget)(_contents)()


def state() -> dict[str, Any]:
    """What the open dialog keeps until it closes."""
    return links.view_state()["dialog"].state


def close() -> NoReturn:
    _forget()
    st.rerun()


def save_button(
    save: Callable[[Saved], None],
    *,
    seen: Saved,
    latest: Callable[[], Saved],
    shown: Callable[[Saved], str] = str,
) -> None:
    """Ends a dialog's form. `save` gets what it may replace, and refuses if something else is saved by now.

    Saving again changes nothing about that. It takes another button, under the other person's words.
    """
    links.view_state()["has_open_form"] = True
    saves, kept = st.form_submit_button("Save", type="primary"), state()
    replaces = "theirs" in kept and st.session_state.get("replace_theirs")
    if saves or replaces:
        with in_place():
            try:
                save(kept["theirs"] if replaces else seen)
                close()
            except EditConflictError as error:
                kept.update(conflict=str(error), theirs=latest())
    if "theirs" in kept:
        text.callout(kept["conflict"], " Theirs is:\n", text.bold(shown(kept["theirs"])), tone="warning")
        with st.container(horizontal=True):
            st.form_submit_button("Replace theirs with mine", key="replace_theirs")
            if st.form_submit_button("Keep theirs"):
                close()


def _contents() -> None:
    if (opened := links.view_state().get("dialog")) is None:
        st.rerun()
    with in_place():
        opened.body()


def _forget() -> None:
    for name in ("dialog", "has_open_form"):
        links.view_state().pop(name, None)
