"""The top bar: the path from a model to a proven repair, and beside it the ways to explore."""

import streamlit as st

from fieldmarks.ui import links
from fieldmarks.ui.components import asset

BESIDE_THE_PATH = ("classes", "scores", "basis")
# The pages without an entry, and the entry whose page leads to them.
_REACHED_FROM = {"check": "Audit", "compare": "Classes"}


def top_bar() -> None:
    here = links.here()
    has_study, current = "study" in here.parameters, _entry_of(here)
    beside = {links.PAGES[page]: links.link(page) for page in (*BESIDE_THE_PATH * has_study, "jobs")}
    with st.container(key="top_bar", horizontal=True, vertical_alignment="center", gap="xsmall"):
        brand = f'<span class="fm-brand">Fieldmarks</span><script>{asset("page.js")}</script>'
        st.html(brand, width="content", unsafe_allow_javascript=True)
        for key, entries in (("path", _path(here, current)), ("beside", beside)):
            with st.container(
                key=key, horizontal=True, vertical_alignment="center", gap=None, width="content"
            ):
                for name, link in entries.items():
                    with st.container(key="here" if name == current else None, width="content"):
                        link.show(name)


def _entry_of(here: links.Link) -> str:
    if here.page == "audit" and "finding" in here.parameters:
        return "Finding"
    if here.page == "repair" and {"findings", "repaired"} & {*here.parameters}:
        return "Proof"
    return _REACHED_FROM.get(here.page) or links.PAGES[here.page]


def _path(here: links.Link, current: str) -> dict[str, links.Link]:
    """A finding, a photo and a proof are steps only once the user has come by one."""
    if "study" not in here.parameters:
        return {"Studies": links.link("studies")}
    steps = {
        "Studies": links.link("studies"),
        "Audit": links.link("audit", finding=None),
        "Finding": "finding" in here.parameters and links.link("audit"),
        "Concepts": links.link("concepts"),
        "Photo": current == "Photo" and here,
        "Repair": links.link("repair"),
        "Proof": current == "Proof" and here,
    }
    return {name: link for name, link in steps.items() if isinstance(link, links.Link)}
