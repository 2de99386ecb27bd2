"""The processes that carry out the dashboard's jobs: `python -m fieldmarks.tasks.worker PID`."""

import importlib
import logging
import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import psutil
from pydantic_core import to_jsonable_python

from fieldmarks.errors import AmbiguousModelError, FieldmarksError
from fieldmarks.tasks import queue
from fieldmarks.tasks.failures import describe_failure
from fieldmarks.tasks.session import Progress, Request, Session
from fieldmarks.tasks.task import Task, settled
from fieldmarks.tasks.timing import Clock

POLL_SECONDS, WATCH_SECONDS = 0.05, 0.25
IDLE_SECONDS = 5  # without a job, after which a GPU's spare memory is given back
REPORT_SECONDS = 0.25
SHOWN_PREVIEWS = 16
# Loaded between jobs, mostly while the user is still reading the first page.
LIBRARIES = ["torch", "fieldmarks.models.loading", "fieldmarks.relevance.explanation", "timm"]
log = logging.getLogger(__name__)


class _StopError(Exception):
    """The job was cancelled, or a more urgent one is waiting."""


@contextmanager
def running_workers(count: int) -> Iterator[None]:
    """Keep this many workers alive. Each watches this process, so none outlives it."""
    stop = threading.Event()

    def keep_alive() -> None:
        while not stop.is_set():
            command = [sys.executable, "-P", "-m", "fieldmarks.tasks.worker", str(os.getpid())]
            with subprocess.Popen(command, stdin=subprocess.DEVNULL) as worker:
                while worker.poll() is None and not stop.wait(0.2):
                    pass
                _kill_children(worker.pid)
                worker.kill()
            stop.wait(0.5)

    keepers = [threading.Thread(target=keep_alive, daemon=True) for _ in range(count)]
    for keeper in keepers:
        keeper.start()
    try:
        yield
    finally:
        stop.set()
        for keeper in keepers:
            keeper.join()


def _kill_children(pid: int) -> None:
    """An audit may have started workers of its own."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            child.kill()


def run_next_job() -> bool:
    for candidate in queue.queued():
        with queue.claim(candidate.id) as job:
            if job is not None:
                _run(job)
                return True
    return False


def _run(job: queue.Job) -> None:
    outcome: dict[str, Any] = {"state": "done", "previews": ()}
    device = os.environ.get("FIELDMARKS_DEVICE", "spread")
    session = Session(device=device, report=_Reporter(job, device))
    try:
        _carry_out(job.request, session)
    except _StopError:
        outcome = {"state": "waiting", "fruitless_starts": 0}
    except Exception as error:
        if (message := describe_failure(error)) is None:
            log.exception("%s failed", job.request.title)
            message = (
                f"Something went wrong inside Fieldmarks ({type(error).__name__}: {error}). "
                "The server's log has more."
            )
        choices = error.architectures if isinstance(error, AmbiguousModelError) else ()
        outcome = {"state": "failed", "error": message, "architectures": choices}
    queue.update(job.id, lambda saved: replace(saved, **outcome) if saved.state == "running" else saved)


def _carry_out(request: Request, session: Session) -> None:
    module, _, name = request.task.partition(":")
    task = getattr(importlib.import_module(module), name, None) if module.startswith("fieldmarks.") else None
    if not isinstance(task, Task):
        raise FieldmarksError("This job is from another version of Fieldmarks. Start it again from its page.")
    arguments = task.parsed(request.arguments)
    settled(lambda: task(task.subject(request.study, session), **arguments))


class _Reporter:
    def __init__(self, job: queue.Job, device: str) -> None:
        self.job, self.device, self.clock = job, device, Clock()
        self.previews = job.previews
        self.last: tuple[float, Progress | None] = (0.0, None)

    def __call__(self, progress: Progress) -> None:
        seconds_left = self.clock.seconds_left(progress)
        if progress.preview is not None:
            self.previews = (*self.previews, to_jsonable_python(progress.preview))[-SHOWN_PREVIEWS:]
        when, before = self.last
        same_stage = before is not None and (before.stage, before.part) == (progress.stage, progress.part)
        if same_stage and progress.preview is None and time.monotonic() - when < REPORT_SECONDS:
            return
        self.last = (time.monotonic(), progress)
        news = {
            "stage": progress.stage,
            "part": progress.part,
            "done": progress.done,
            "total": progress.total,
            "previews": self.previews,
        }
        news["counts_items"] = progress.counts_items
        news["device"] = importlib.import_module("fieldmarks.devices").device_text(self.device)
        if same_stage:
            news["fruitless_starts"] = 0
        job = queue.update(self.job.id, lambda saved: replace(saved, seconds_left=seconds_left, **news))  # type: ignore[arg-type]
        more_urgent = any(other.request.priority < self.job.request.priority for other in queue.queued())
        if job is None or job.state != "running" or more_urgent:
            raise _StopError


def _exit_with(server: int) -> None:
    """Not by waiting on a pipe: on Windows, a thread that does so hangs the loading of SciPy's libraries."""
    with suppress(psutil.Error):
        process = psutil.Process(server)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    _kill_children(os.getpid())
    os._exit(0)


def main(server: int) -> None:
    threading.Thread(target=_exit_with, args=[server], daemon=True).start()
    if sys.platform != "win32":
        os.nice(5)  # pages go first when the cores are busy
    libraries = list(LIBRARIES)
    seen, looked, idle_from = 0, 0.0, math.inf
    while True:
        try:
            # A worker that dies changes no file, so look now and then regardless.
            if (change := queue.last_change()) != seen or time.monotonic() - looked > 1:
                seen, looked = change, time.monotonic()
                while run_next_job():
                    idle_from = time.monotonic() + IDLE_SECONDS
        except (FieldmarksError, OSError) as error:  # the queue itself can't be written
            log.error(describe_failure(error))
            time.sleep(5)
        if time.monotonic() > idle_from:
            idle_from = math.inf
            importlib.import_module("fieldmarks.devices").release_memory()
        if libraries:
            importlib.import_module(libraries.pop(0))
        else:
            time.sleep(POLL_SECONDS)


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]) if sys.argv[1:] else os.getppid())
    except KeyboardInterrupt:
        sys.exit(130)
