"""Clocks, memory and tables."""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psutil


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


@contextmanager
def peak_memory(pid: int | None = None) -> Iterator[list[float]]:
    """Its one item is the most GB that the process and its Python children held.

    With 0: our children alone.
    """
    peak, done, process = [0.0], threading.Event(), psutil.Process(pid or None)

    def watch() -> None:
        while not done.wait(0.05):
            with suppress(psutil.Error):
                family = [child for child in process.children() if "python" in child.name()]
                family += [] if pid == 0 else [process]
                peak[0] = max(peak[0], sum(member.memory_info().rss for member in family) / 1e9)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


@contextmanager
def empty_folders() -> Iterator[str]:
    """A cold start that leaves the user's own store and studies alone."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(FIELDMARKS_HOME=f"{folder}/home", FIELDMARKS_CACHE=f"{folder}/cache")
        yield folder


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, printed as the rows come."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
