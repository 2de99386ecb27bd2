"""What surrounds every page: the style, the navigation, an open dialog, and a way on from a failure."""

import streamlit as st

from fieldmarks.tasks.session import OutOfDateError
from fieldmarks.ui import dialogs, links
from fieldmarks.ui.components import asset
from fieldmarks.ui.failures import WHOLE_PAGE, notice, show_failure
from fieldmarks.ui.navigation import top_bar
from fieldmarks.ui.views.remedies import remedies

_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><circle cx="8" cy="8" r="5.5" fill="none" '
    'stroke="#E69F00" stroke-width="3.5"/></svg>'
)


def show(page: st.Page) -> None:
    st.set_page_config(page_title=f"{page.title} · Fieldmarks", page_icon=_ICON, layout="wide")
    st.html(f"<style>{asset('page.css')}</style>")
    links.arrive(page.url_path or "studies")
    try:
        top_bar()
        dialogs.show_open()
        notice(WHOLE_PAGE)
        page.run()
    except OutOfDateError:
        st.rerun()
    except Exception as error:
        show_failure(error)
        remedies(error)
