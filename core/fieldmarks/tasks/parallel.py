"""Spreading images over workers. joblib's active configuration says where they run; by default, here."""

import os
import shutil
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from itertools import takewhile
from typing import Any, TypeVar

from fieldmarks.errors import FieldmarksError
from fieldmarks.tasks.session import Progress
from fieldmarks.tasks.task import Subject

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKERS_TO_A_CORE = 4  # the most; each holds a copy of PyTorch and of the model
MOST_FEEDERS, FEEDER_BYTES = 8, 5e9  # for one GPU, and what each takes of its memory and the host's
IDLE_SECONDS = 60  # after which a local worker ends, and so frees its memory
_is_chosen = ContextVar("is_chosen", default=False)


def each_batch(
    study: Subject,
    stage: str,
    function: Callable[..., Result],
    batches: Sequence[list[Item]],
    *arguments: Any,
    later: float = 0,
    preview: Callable[[Result], Any] = lambda result: None,
    ahead: Callable[[list[Item]], object] = lambda files: None,
) -> Iterator[Result]:
    """`function(study, files, *arguments)` for each batch of files, in order, with progress.

    When it runs here, it calls `ahead` with each batch a turn earlier, to have other threads read it.
    """

    def here() -> Generator[Result, None, None]:
        for number, files in enumerate(batches):
            for coming in batches[number + bool(number) : number + 2]:
                ahead(coming)
            yield function(study, files, *arguments)

    done, total = 0, sum(map(len, batches))
    study.session.report(Progress(stage, done, total, later))
    is_shared = len(batches) > 1 and is_spread(study)
    results = _elsewhere(function, [(study, files, *arguments) for files in batches]) if is_shared else here()
    with closing(results):
        for files, result in zip(batches, results, strict=True):
            done += len(files)
            study.session.report(Progress(stage, done, total, later, preview(result)))
            yield result


def _elsewhere(function: Callable[..., Result], calls: list[tuple]) -> Generator[Result, None, None]:
    """If the caller stops, the calls under way still end and are stored. joblib would kill their workers."""
    from joblib import Parallel, delayed

    stopped = threading.Event()
    wanted = takewhile(lambda _: not stopped.is_set(), calls)
    results = Parallel(return_as="generator", batch_size=1)(delayed(function)(*call) for call in wanted)

    def drain() -> None:
        with suppress(Exception):
            deque(results, 0)

    try:
        for result in results:  # noqa: UP028 (`yield from` would close them)
            yield result
    except GeneratorExit:
        stopped.set()
        threading.Thread(target=drain, daemon=True).start()


def is_spread(study: Subject) -> bool:
    from joblib import effective_n_jobs

    return study.has_model and effective_n_jobs(None) > 1


@contextmanager
def workers(count: int | None = None, *, dask: str | None = None) -> Iterator[None]:
    """In this block, images go to `count` local processes (default: one per GPU) or to a Dask scheduler."""
    from joblib import parallel_config

    with ExitStack() as stack:
        stack.callback(_is_chosen.reset, _is_chosen.set(count is not None or bool(dask)))
        if dask:
            stack.enter_context(_dask_client(dask))
            stack.enter_context(parallel_config(backend="dask", n_jobs=-1))
        else:
            count = _gpu_count() or 1 if count is None else checked_workers(count)
            stack.enter_context(parallel_config("loky", n_jobs=count, idle_worker_timeout=IDLE_SECONDS))
        yield


@contextmanager
def feeding_gpus(device: str) -> Iterator[None]:
    """For work that takes the host longer than a GPU: several processes to each, by default."""
    import psutil
    from joblib import cpu_count

    from fieldmarks.devices import choose_device, free_bytes

    if _is_chosen.get() or (chosen := choose_device(device)).type != "cuda":
        yield
        return
    gpus = _gpu_count() if device in ("auto", "spread") else 1
    room = min(gpus * free_bytes(chosen), psutil.virtual_memory().available) // FEEDER_BYTES
    with workers(max(1, gpus, min(gpus * MOST_FEEDERS, cpu_count() // 2, int(room)))):
        yield


def checked_workers(count: int | str) -> int:
    most = WORKERS_TO_A_CORE * (os.cpu_count() or 1)
    if not str(count).isdecimal() or not 1 <= int(count) <= most:
        raise FieldmarksError(
            f"The number of workers must be at least 1, and at most {most} on this machine, not {count}."
        )
    return int(count)


def _gpu_count() -> int:
    if not shutil.which("nvidia-smi"):  # spares a cached run the import of PyTorch
        return 0

    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _dask_client(address: str) -> Any:
    try:
        from dask.distributed import Client
    except ImportError as error:
        raise FieldmarksError("A Dask cluster needs Dask: pip install 'dask[distributed]'.") from error
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise FieldmarksError(f"No Dask scheduler answers at {address}: {error}") from error
