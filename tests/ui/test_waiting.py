import sys

from streamlit.testing.v1 import AppTest


def page():
    import streamlit as st

    from fieldmarks.ui.waiting import await_stored

    def stored():
        st.session_state["looks"] = st.session_state.get("looks", 0) + 1
        return "the audit" if st.session_state["looks"] > 1 else None

    if result := stored():
        st.text(result)
    else:
        await_stored(stored)


def test_a_result_that_arrives_while_its_page_is_drawn_is_shown(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # AppTest leaves its own there
    assert [text.value for text in AppTest.from_function(page, default_timeout=60).run().text] == [
        "the audit"
    ]
