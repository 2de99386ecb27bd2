"""Results that a worker has to compute first: asking for them, and showing the wait."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import streamlit as st

from fieldmarks.errors import FieldmarksError
from fieldmarks.models.outputs import readable
from fieldmarks.sharing import Sharing
from fieldmarks.study.study import NOT_EXPORTED, Study
from fieldmarks.tasks import queue
from fieldmarks.tasks.session import NotComputedError, Request
from fieldmarks.tasks.task import Task
from fieldmarks.tasks.timing import rough_duration
from fieldmarks.ui import links, text
from fieldmarks.ui.failures import on_click

Result = TypeVar("Result")
Previews = Callable[[tuple[Any, ...]], None]

POLL_SECONDS = 0.5
STOPPED_SECONDS = 2.0
PREVIEW_SECONDS = 1.0  # drawing previews takes cores from the job
MOST_REPEATS = 3
_NOT_KEPT = (
    "The work finished, but its result was gone when this page looked for it. "
    "The store's limit may be too small for it, or the photos may be changing."
)


def may_change() -> bool:
    return not Sharing.current().read_only


def may_compute(study: Study) -> bool:
    return may_change() and study.has_model


def wait(
    function: Callable[..., Result],
    *arguments: Any,
    button: str | None = None,
    previews: Previews | None = None,
    whole: bool = False,
    **options: Any,
) -> Result | None:
    """The result. If it is missing: None, with its job started and shown, or a `button` that starts it.

    With `whole`, or a button, all that it needs is one job.
    """
    try:
        return function(*arguments, **options)
    except NotComputedError as error:
        # One click should start all that the result needs. Otherwise, pages share the innermost job.
        request = (
            function.request(*arguments)
            if (button or whole) and isinstance(function, Task)
            else error.request
        )
        assert request is not None, f"{inspect.unwrap(function)} needs a computation that is not a task"
        _ask(request, arguments[0], button, previews)
        return None


def need(function: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
    """Like `wait`, but the page ends here until the result is there."""
    if (result := wait(function, *arguments, **options)) is None:
        st.stop()
    return result


def await_stored(function: Callable[..., object], *arguments: Any) -> None:
    """For a result that the page has found missing. If it has come since, no job would end the wait."""
    if wait(function, *arguments) is not None:
        links.refresh()


def in_background(function: Callable[..., Result], study: Study, *arguments: Any) -> Result | None:
    """The result if it is stored. Otherwise its job is queued, unless someone stopped it or it failed."""
    try:
        return function(study, *arguments)
    except NotComputedError as error:
        if error.request and may_compute(study):
            job = queue.find(queue.job_id(error.request))
            if job is None or (job.state == "done" and _may_repeat(job)):
                queue.submit(error.request)
        return None


def stopped_job_buttons(job: queue.Job) -> None:
    if may_change():
        st.button(
            "Try again" if job.error else "Resume",
            key=f"retry:{job.id}",
            on_click=on_click(queue.submit, job.request),
        )
        if not job.is_dismissed:
            st.button(
                "Dismiss", key=f"dismiss:{job.id}", type="tertiary", on_click=on_click(queue.dismiss, job.id)
            )


def job_title(job: queue.Job) -> str:
    """With its class named as on the pages, and not as its folder is."""
    arguments = job.request.arguments
    label = arguments.get("label") or arguments.get("selection", {}).get("label")
    return job.request.title.replace(label, readable(label)) if label else job.request.title


def job_for(function: Task, *arguments: Any) -> queue.Job | None:
    return queue.find(queue.job_id(function.request(*arguments)))


def _ask(request: Request, subject: object, button: str | None, previews: Previews | None) -> None:
    id = queue.job_id(request)
    job = queue.find(id)
    if job is None or job.state == "done":
        if refusal := _refusal(subject):
            text.callout(refusal)
            return
        if button and not st.button(button, key=f"start:{id}", type="primary"):
            return
        if job and not button and not _may_repeat(job):
            raise FieldmarksError(_NOT_KEPT)
        job = queue.submit(request)
        if button:
            st.rerun()
    show_job(job, previews)


def _may_repeat(job: queue.Job) -> bool:
    """A job that never yields its result must not be run for ever."""
    last, repeats = st.session_state.get(f"repeats:{job.id}", (0.0, 0))
    repeats = repeats + 1 if job.submitted - last < 120 else 1
    st.session_state[f"repeats:{job.id}"] = (job.submitted, repeats)
    return repeats <= MOST_REPEATS


def _refusal(subject: object) -> str | None:
    if isinstance(subject, Study) and subject.is_exported:
        return NOT_EXPORTED
    if isinstance(subject, Study) and not subject.has_model:
        return "This study's model was given in Python, so this has to be computed there. It then shows here."
    return None if may_change() else "This hasn't been computed yet, and this dashboard is read-only."


def show_job(job: queue.Job, previews: Previews | None = None) -> None:
    """Its progress until it ends, when the page is drawn again; or why it stopped, with a way on."""
    if job.is_active:
        st.fragment(_watch, run_every=PREVIEW_SECONDS if previews else POLL_SECONDS)(job.id, previews)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if job.is_dismissed:
            text.hint(f"{job_title(job)}: not finished.")
        elif job.error:
            text.callout(job.error, tone="bad")
        else:
            text.callout(f"{job_title(job)}: cancelled. What was finished is kept.")
        stopped_job_buttons(job)
    st.fragment(_await_restart, run_every=STOPPED_SECONDS)(job.id, job.submitted)


def show_unasked(job: queue.Job | None, previews: Previews | None = None) -> None:
    """A job that the page can do without. It has a place even without one, so that what follows stays put."""
    with st.container():
        if job and job.state != "done" and not job.is_dismissed:
            show_job(job, previews)


def _await_restart(id: str, submitted: float) -> None:
    """Someone else may resume it."""
    if (job := queue.find(id)) and job.submitted != submitted:
        links.refresh()


def _watch(id: str, previews: Previews | None) -> None:
    job = queue.find(id)
    if job is None or not job.is_active:
        links.refresh()
        return
    with st.container(border=True):
        progress_row(job)
        if previews and job.previews:
            previews(job.previews)


def progress_row(job: queue.Job, study_title: str = "") -> None:
    share = min(1.0, job.done / job.total) if job.total else 0.0
    is_behind = job.state == "waiting" and any(other.state == "running" for other in queue.all_jobs())
    if job.state == "running" and job.stage:
        done = f"{job.done:,} of {job.total:,}" if job.counts_items else f"{share:.0%}"
        if job.part:
            done = f"{job.done + 1:,} of {job.total:,}: {job.part[0].lower()}{job.part[1:]}"
        left = f"about {rough_duration(job.seconds_left)} left" if job.seconds_left else ""
        status = " · ".join(
            filter(None, (job.stage, done if job.total > 1 and (job.done or job.part) else "", left))
        )
    elif job.state == "interrupted":
        status = "Interrupted. It resumes where it stopped."
    else:
        status = "Waiting for another job" if is_behind else "Starting"
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap="xsmall"):
            text.say(text.bold(job_title(job)), text.quiet(status))
            st.progress(share)
            if where := " · ".join(filter(None, (study_title, job.device if job.state == "running" else ""))):
                text.hint(where)
        if may_change():
            if is_behind:
                st.button("Do this first", key=f"hurry:{job.id}", on_click=on_click(queue.hurry, job.id))
            st.button("Cancel", key=f"cancel:{job.id}", on_click=on_click(queue.cancel, job.id))
