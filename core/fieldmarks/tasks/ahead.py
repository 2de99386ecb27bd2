"""Work that other threads do before it is asked for, with the latest results kept in bounded memory."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Result = TypeVar("Result")


class Ahead(Generic[Result]):
    def __init__(self, threads: int, most_bytes: int) -> None:
        self._pool, self._lock = ThreadPoolExecutor(threads), threading.Lock()
        self._kept: OrderedDict[Hashable, tuple[Future[Result], int]] = OrderedDict()
        self._room = most_bytes

    def start(self, key: Hashable, work: Callable[[], Result], size: int) -> None:
        """`size` is the bytes of its result."""
        with self._lock:
            if key not in self._kept:
                self._kept[key], self._room = (self._pool.submit(work), size), self._room - size
            self._kept.move_to_end(key)
            while self._room < 0 and len(self._kept) > 1:
                self._room += self._kept.popitem(last=False)[1][1]

    def result(self, key: Hashable, work: Callable[[], Result], size: int) -> Result:
        """A failure is not kept, so that the next call tries again."""
        self.start(key, work, size)
        if (kept := self._kept.get(key)) is None:  # other threads have pushed it out already
            return work()
        try:
            return kept[0].result()
        except Exception:
            with self._lock:
                self._room += self._kept.pop(key, (None, 0))[1]
            raise
