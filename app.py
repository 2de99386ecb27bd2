"""The dashboard's entry point: navigation and the access check."""

import streamlit as st
from starlette.middleware import Middleware

from fieldmarks.ui.access import AccessCheck
from fieldmarks.ui.failures import show_failure
from fieldmarks.ui.links import PAGES, script
from fieldmarks.ui.server import workers_running
from fieldmarks.ui.shell import show


def main() -> None:
    pages = [st.Page(script(name), title=title, default=name == "studies") for name, title in PAGES.items()]
    show(st.navigation(pages, position="hidden"))


# Streamlit looks for this very form. Without it, a deep link would run its page and skip this file.
app = st.App(
    main, lifespan=workers_running, middleware=[Middleware(AccessCheck)], on_script_error=show_failure
)
