"""The parts of the pages that are written in HTML, CSS and JavaScript."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st


@cache
def asset(name: str) -> str:
    return (Path(__file__).parent / "assets" / name).read_text(encoding="utf-8")


def component(name: str) -> Callable[..., Any]:
    """The one whose three files in `assets` have this name."""
    parts: dict[str, Any] = {kind: asset(f"{name}.{kind}") for kind in ("html", "css", "js")}
    return st.components.v2.component(name, **parts)
