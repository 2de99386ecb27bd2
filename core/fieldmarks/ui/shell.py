"""What surrounds every page: the style, the top bar, and failures in plain words."""

import logging
from pathlib import Path

import streamlit as st

from fieldmarks.tasks.failures import describe_failure
from fieldmarks.tasks.session import OutOfDateError
from fieldmarks.ui import links, text
from fieldmarks.ui.context import repair_form

ASSETS = Path(__file__).parent / "assets"
_STYLE = f"<style>{(ASSETS / 'page.css').read_text(encoding='utf-8')}</style>"
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><circle cx="8" cy="8" r="5.5" fill="none" '
    'stroke="#E69F00" stroke-width="3.5"/></svg>'
)
_OF_A_STUDY = ("audit", "classes", "concepts", "repair", "compare", "scores", "basis", "check")
log = logging.getLogger(__name__)


def show(page: st.Page) -> None:
    st.set_page_config(page_title=f"{page.title} · Fieldmarks", page_icon=_ICON, layout="wide")
    st.html(_STYLE)
    bar = st.container(key="top_bar", horizontal=True, vertical_alignment="center", gap="xsmall")
    try:
        with bar:
            _top_bar(page.url_path or "studies")
        page.run()
    except OutOfDateError:
        st.rerun()
    except Exception as error:
        show_failure(error)
        repair_form(error)
        links.Link("studies").show("Back to the studies", "arrow_back")


def show_failure(error: Exception) -> bool:
    if (message := describe_failure(error)) is None:
        log.error("A page failed", exc_info=error)
        message = (
            "Something went wrong inside Fieldmarks. Reload the page to try again; the "
            "server's log has the cause."
        )
    text.callout(message, tone="bad")
    return True


def _top_bar(current: str) -> None:
    st.html('<span class="fm-brand">Fieldmarks</span>', width="content")
    for page in ("studies", *(_OF_A_STUDY if "study" in st.query_params else ()), "jobs"):
        is_here = page == current or (page, current) == ("concepts", "image")
        if page == "jobs":
            st.space("stretch")
        with st.container(key="here" if is_here else None, width="content"):
            links.link(page).show(links.PAGES[page])
