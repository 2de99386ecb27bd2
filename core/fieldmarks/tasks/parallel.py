"""Spreading images over workers. joblib's active configuration says where they run; by default, here."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from fieldmarks.errors import FieldmarksError
from fieldmarks.tasks.session import Progress
from fieldmarks.tasks.task import Subject

Result = TypeVar("Result")


def each_photo(
    study: Subject,
    stage: str,
    function: Callable[..., Result],
    files: Sequence[str],
    *arguments: Any,
    later: float = 0,
    preview: Callable[[str, Result], Any] = lambda file, result: None,
) -> Iterator[Result]:
    """`function(study, file, *arguments)` for each file, in order, with progress."""
    from joblib import Parallel, delayed

    study.session.report(Progress(stage, 0, len(files), later))
    calls = (delayed(function)(study, file, *arguments) for file in files)
    parallel = Parallel(n_jobs=None if study.has_model else 1, return_as="generator", batch_size=1)
    for done, result in enumerate(parallel(calls)):
        study.session.report(Progress(stage, done + 1, len(files), later, preview(files[done], result)))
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
