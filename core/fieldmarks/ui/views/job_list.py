"""The queue, and the store's space."""

import time

import streamlit as st

from fieldmarks.tasks import queue
from fieldmarks.tasks.store import Store, Usage
from fieldmarks.tasks.timing import rough_duration
from fieldmarks.ui import links, text
from fieldmarks.ui.waiting import job_title, may_change, progress_row, stopped_job_buttons

SHOWN = 15
USAGE_SECONDS = 30  # measuring looks at every entry
_TONES: dict[str, text.Tone] = {"done": "good", "failed": "bad"}


@st.fragment(run_every=1)
def job_list(titles: dict[str, str]) -> None:
    """`titles` names each study."""
    jobs = queue.all_jobs()
    active = sorted(
        (job for job in jobs if job.is_active),
        key=lambda job: (job.state != "running", job.request.priority, job.submitted),
    )
    if not active:
        text.hint("Nothing is running. Long work shows here, and goes on when you close the page.")
    for job in active:
        with st.container(border=True):
            progress_row(job, titles.get(job.request.study or "", ""))
    # The newest of each title, with what needs a decision first.
    alike = {
        (job.request.title, job.request.study, job.state): job
        for job in jobs[::-1]
        if not (job.is_active or job.is_dismissed)
    }
    if ended := sorted(alike.values(), key=lambda job: (job.state == "done", -(job.ended or job.submitted)))[
        :SHOWN
    ]:
        text.heading("Recent")
    for job in ended:
        with st.container(horizontal=True, vertical_alignment="center", border=job.state != "done"):
            facts = [
                titles.get(job.request.study or "", ""),
                f"{rough_duration(time.time() - (job.ended or job.submitted))} ago",
                "was interrupted" if job.interruptions else "",
                job.device,
            ]
            text.say(
                text.tag(job.state, _TONES.get(job.state, "plain")),
                f" {job_title(job)}  ",
                text.quiet(" · ".join(filter(None, facts))),
                f"\n{text.without_own_folders(job.error)}" if job.error else "",
            )
            if job.state != "done":
                stopped_job_buttons(job)
            elif job.request.study in titles:
                links.Link("audit", {"study": str(job.request.study)}).show("Open the study")


@st.cache_resource(ttl=USAGE_SECONDS, show_spinner="Measuring the store")
def _usage() -> Usage:
    return Store().usage()


def store_usage() -> None:
    usage = _usage()
    text.heading("Disk space")
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap="xsmall"):
            text.hint(
                f"{usage.total / 1e6:,.0f} MB of {usage.limit / 1e9:g} GB, all for results that can be "
                "computed again. Studies, names, notes, outlines and bases are kept apart."
            )
            st.progress(min(1.0, usage.total / usage.limit))
        if may_change():
            with st.popover("Free space"):
                for label, keep in (("Free the older half", usage.total // 2), ("Free all of it", 0)):
                    if st.button(label, width="stretch"):
                        Store().free(keep=keep)
                        _usage.clear()
                        st.rerun()
