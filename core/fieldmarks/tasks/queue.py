"""A queue of jobs on disk, so that they survive clicks, reloads and restarts."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from fieldmarks.paths import cache_folder
from fieldmarks.storage.files import adapter, digest, write_atomically
from fieldmarks.tasks.session import NORMAL, QUICK, Request

State = Literal["waiting", "running", "interrupted", "done", "failed", "cancelled"]

# A job that keeps killing its worker, usually for want of memory, must not be resumed for ever.
MAX_FRUITLESS_STARTS = 3
KEPT_JOBS = 100
KILLED = (
    "The worker was stopped several times during this job, most likely for lack of memory. "
    "Close other programs or choose a smaller image size, then retry. Finished images are kept."
)


@dataclass(frozen=True)
class Job:
    id: str
    request: Request
    state: State
    submitted: float
    stage: str = ""
    part: str = ""
    done: int = 0
    total: int = 0
    counts_items: bool = True
    seconds_left: float | None = None
    previews: tuple[Any, ...] = ()
    error: str | None = None
    architectures: tuple[str, ...] = ()  # if it only failed for want of a choice between these
    interruptions: int = 0
    fruitless_starts: int = 0
    device: str = ""  # what does the work, in plain words
    ended: float | None = None
    is_dismissed: bool = False  # someone has read why it stopped

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running", "interrupted")


def job_id(request: Request) -> str:
    """The same work has the same id, whoever asks for it."""
    return digest(request.task, request.study, request.arguments)[:16]


def submit(request: Request) -> Job:
    """Queue the work, unless it is queued or running already."""
    id = job_id(request)
    with _queue_lock():
        job = find(id)
        if job is None or not job.is_active:
            job = _save(Job(id, request, "waiting", time.time()))
            for old in [other for other in all_jobs() if not other.is_active][KEPT_JOBS:]:
                _path(old.id).unlink(missing_ok=True)
                _path(old.id).with_suffix(".lock").unlink(missing_ok=True)
    return job


def cancel(id: str) -> None:
    update(id, lambda job: replace(job, state="cancelled") if job.is_active else job)


def dismiss(id: str) -> None:
    update(id, lambda job: replace(job, is_dismissed=not job.is_active))


def hurry(id: str) -> None:
    """Put a job before the other long ones. The running one steps aside and resumes later."""
    first = min(
        (job.request.priority for job in all_jobs() if job.is_active and job.request.priority > QUICK),
        default=NORMAL,
    )
    update(
        id,
        lambda job: replace(job, request=replace(job.request, priority=min(job.request.priority, first / 2))),
    )


def update(id: str, change: Callable[[Job], Job]) -> Job | None:
    with _queue_lock():
        job = _read(_path(id))
        return job and _save(change(job))


def find(id: str) -> Job | None:
    return _observed(_read(_path(id))) if id.isalnum() else None


def all_jobs() -> list[Job]:
    """Newest first."""
    jobs = [job for path in _folder().glob("*.json") if (job := _observed(_read(path)))]
    return sorted(jobs, key=lambda job: -job.submitted)


def queued() -> list[Job]:
    """What a free worker would take, most urgent first."""
    jobs = [job for job in all_jobs() if job.state in ("waiting", "interrupted")]
    return sorted(jobs, key=lambda job: (job.request.priority, job.submitted))


def last_change() -> int:
    return _folder().stat().st_mtime_ns


@contextmanager
def claim(id: str) -> Iterator[Job | None]:
    """Hold the job's lock while it runs. The system frees it when the worker dies, which is how we know."""
    lock = _work_lock(id)
    with _queue_lock():
        job = find(id)
        try:
            job = _start(job, lock) if job and job.state in ("waiting", "interrupted") else None
        except Timeout:  # its last worker has yet to notice that it was cancelled
            job = None
    try:
        yield job
    finally:
        lock.release()


def _start(job: Job, lock: FileLock) -> Job | None:
    if job.fruitless_starts >= MAX_FRUITLESS_STARTS:
        _save(replace(job, state="failed", error=KILLED))
        return None
    lock.acquire(timeout=0.2)
    interruptions = job.interruptions + (job.state == "interrupted")
    return _save(
        replace(job, state="running", interruptions=interruptions, fruitless_starts=job.fruitless_starts + 1)
    )


def _observed(job: Job | None) -> Job | None:
    if job is None or job.state != "running":
        return job
    try:
        with _work_lock(job.id).acquire(blocking=False):
            job = _read(_path(job.id))  # it may have ended in between
            return replace(job, state="interrupted") if job and job.state == "running" else job
    except Timeout:
        return job


def _read(path: Path) -> Job | None:
    try:
        return adapter(Job).validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None


def _save(job: Job) -> Job:
    if not (job.is_active or job.ended):
        job = replace(job, ended=time.time())
    write_atomically(_path(job.id), adapter(Job).dump_json(job))
    return job


def _folder() -> Path:
    folder = cache_folder() / "jobs"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _path(id: str) -> Path:
    return _folder() / f"{id}.json"


def _queue_lock() -> FileLock:
    return FileLock(_folder() / "queue.lock")


def _work_lock(id: str) -> FileLock:
    return FileLock(_path(id).with_suffix(".lock"))
