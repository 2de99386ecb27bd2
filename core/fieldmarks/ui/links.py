"""The URL holds the selection, so that a reload or a colleague gets the same view."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlencode

import streamlit as st

from fieldmarks.errors import FieldmarksError

Option = TypeVar("Option")
Number = TypeVar("Number", int, float)

PAGES = {
    "studies": "Studies",
    "audit": "Audit",
    "classes": "Classes",
    "concepts": "Concepts",
    "image": "Photo",
    "repair": "Repair",
    "compare": "Compare",
    "scores": "Scores",
    "basis": "Basis",
    "check": "Model check",
    "jobs": "Jobs",
}
# What stays selected from page to page.
KEPT = (
    "study",
    "class",
    "target",
    "photos",
    "split",
    "recipe",
    "rules",
    "neurons",
    "components",
    "eps",
    "min_size",
    "finding",
)


def script(page: str) -> str:
    return f"pages/{page}.py"


@dataclass(frozen=True)
class Link:
    page: str
    parameters: dict[str, str] = field(default_factory=dict)

    @property
    def href(self) -> str:
        return f"{self.page}?{urlencode(self.parameters)}"

    def follow(self) -> NoReturn:
        st.switch_page(script(self.page), query_params=self.parameters)

    def show(self, label: str, icon: str | None = None) -> None:
        st.page_link(
            script(self.page), label=label, icon=icon and f":material/{icon}:", query_params=self.parameters
        )


def link(page: str, *keep: str, **changes: object) -> Link:
    """To a page, with the current study and class, the parameters named in `keep`, and these changes."""
    values = {name: st.query_params.get(name) for name in (*KEPT, *keep)} | changes
    return Link(page, {name: str(value) for name, value in values.items() if value is not None})


def class_link(page: str, label: str | None, *keep: str, **changes: object) -> Link:
    """To another class of the current study, as it was last explored."""
    return link(
        page,
        *keep,
        **{**dict.fromkeys(KEPT[1:]), "class": label, "split": st.query_params.get("split"), **changes},
    )


def change(**values: object) -> None:
    """All at once, so that no address in between is ever shown."""
    before = st.query_params.to_dict()
    after = {name: str(value) for name, value in {**before, **values}.items() if value not in (None, "")}
    if after != before:
        st.query_params.from_dict(after)


def arrive(page: str) -> None:
    st.session_state.update(page=page, is_refresh=st.session_state.pop("refreshes", False))
    if page != "image":
        st.session_state["before_photo"] = here()


def refresh() -> None:
    """Draw the page again though the user has done nothing. What they are typing stays as it is.

    It waits while a dialog's form is open: the browser would close that for a moment, and lose the keys.
    """
    if not view_state().get("has_open_form"):
        st.session_state["refreshes"] = True
        st.rerun()


def here() -> Link:
    return Link(st.session_state.get("page", "studies"), st.query_params.to_dict())


def before_photo() -> Link | None:
    """The view of this study from which the user came to its photos."""
    found = st.session_state.get("before_photo")
    return found if found and found.parameters.get("study") == st.query_params.get("study") else None


def view_state() -> dict[str, Any]:
    """What lasts from run to run, until the user goes to another view."""
    if st.session_state.get("view_state", (None,))[0] != here():
        st.session_state["view_state"] = (here(), {})
    return st.session_state["view_state"][1]


def number(name: str, kind: type[Number]) -> Number | None:
    if (text := st.query_params.get(name)) is None:
        return None
    try:
        if math.isfinite(value := kind(text)):
            return value
    except (ValueError, OverflowError):
        pass
    raise FieldmarksError(f"This link is damaged: its {name} is {text!r}, which is not a number.")


def position(name: str, length: int) -> int | None:
    """A number from the URL, if it is a position in a list of this length."""
    value = number(name, int)
    return value if value is not None and 0 <= value < length else None


def bound(name: str, value: object, *, resets: tuple[str, ...] = ()) -> dict[str, Any]:
    """Arguments for a widget that shows this value and writes its changes to the URL."""
    key = f"url:{name}"
    if not (st.session_state["is_refresh"] and st.session_state.get(key) == value):
        st.session_state[key] = value

    def write() -> None:
        # A poll that was already under way reports a widget that has just left the page as changed.
        if (chosen := st.session_state.get(key, value)) != value:
            change(**{**dict.fromkeys(resets), name: chosen})

    return {"key": key, "on_change": write}


def typed(name: str, label: str, *, resets: tuple[str, ...] = ("page",), **arguments: Any) -> str:
    """A search field, whose label is its placeholder unless it is given one."""
    look: dict[str, Any] = {"placeholder": label, "label_visibility": "collapsed", "width": 220} | arguments
    return st.text_input(label, **look, **bound(name, st.query_params.get(name, ""), resets=resets)) or ""


def slider(name: str, label: str, most: int, default: int, **arguments: Any) -> int:
    """A percentage, in steps of 5."""
    asked = number(name, int)
    value = default if asked is None else min(max(asked, 0), most)
    st.slider(label, 0, most, step=5, format="%d%%", **bound(name, value), **arguments)
    return value


def choose(
    name: str,
    label: str,
    options: Mapping[str, str],
    *,
    default: str | None = None,
    resets: tuple[str, ...] = (),
    widget: Callable[..., Any] = st.selectbox,
    **arguments: Any,
) -> str:
    """One of the keys of `options`, whose values are what the widget shows."""
    asked = st.query_params.get(name)
    value = asked if asked is not None and asked in options else default or next(iter(options))
    widget(label, list(options), format_func=options.get, **bound(name, value, resets=resets), **arguments)
    return value


def views(
    options: Mapping[str, str],
    *,
    name: str = "view",
    default: str | None = None,
    resets: tuple[str, ...] = (),
) -> str:
    """A row of tabs. Their labels are read as Markdown, so they hold no user's words."""
    look: dict[str, Any] = {"widget": st.segmented_control, "required": True, "label_visibility": "collapsed"}
    return choose(name, name.title(), options, default=default, resets=resets, **look)


def paged(items: list[Option], size: int, name: str = "page") -> list[Option]:
    """The items of the page that the URL names, under a control for turning it."""
    pages = math.ceil(len(items) / size)
    if pages <= 1:
        return items
    labels = {
        str(n + 1): f"{n * size + 1:,}–{min(len(items), (n + 1) * size):,} of {len(items):,}"
        for n in range(pages)
    }
    start = (int(choose(name, "Page", labels, label_visibility="collapsed", width=220)) - 1) * size
    return items[start : start + size]
