"""Spreading images over workers. joblib's active configuration says where they run; by default, here."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from fieldmarks.errors import FieldmarksError
from fieldmarks.tasks.session import Progress
from fieldmarks.tasks.task import Subject

Result = TypeVar("Result")


def each_batch(
    study: Subject,
    stage: str,
    function: Callable[..., Result],
    batches: Sequence[list[str]],
    *arguments: Any,
    later: float = 0,
    preview: Callable[[Result], Any] = lambda result: None,
) -> Iterator[Result]:
    """`function(study, files, *arguments)` for each batch of files, in order, with progress."""
    from joblib import Parallel, delayed

    done, total = 0, sum(map(len, batches))
    study.session.report(Progress(stage, done, total, later))
    calls = (delayed(function)(study, files, *arguments) for files in batches)
    parallel = Parallel(n_jobs=None if study.has_model else 1, return_as="generator", batch_size=1)
    for files, result in zip(batches, parallel(calls), strict=True):
        done += len(files)
        study.session.report(Progress(stage, done, total, later, preview(result)))
        yield result


@contextmanager
def workers(count: int | None = None, *, dask: str | None = None) -> Iterator[None]:
    """In this block, images go to `count` local processes (default: one per GPU) or to a Dask scheduler."""
    from joblib import parallel_config

    if count is not None and count < 1:
        raise FieldmarksError(f"The number of workers must be at least 1, not {count}.")
    with ExitStack() as stack:
        if dask:
            stack.enter_context(_dask_client(dask))
            stack.enter_context(parallel_config(backend="dask", n_jobs=-1))
        else:
            stack.enter_context(parallel_config(n_jobs=count or _gpu_count() or 1))
        yield


def _gpu_count() -> int:
    if not shutil.which("nvidia-smi"):  # spares a cached run the import of PyTorch
        return 0

    import torch

    return torch.cuda.device_count()


def _dask_client(address: str) -> Any:
    try:
        from dask.distributed import Client
    except ImportError as error:
        raise FieldmarksError("A Dask cluster needs Dask: pip install 'dask[distributed]'.") from error
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise FieldmarksError(f"No Dask scheduler answers at {address}: {error}") from error
