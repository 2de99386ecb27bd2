"""How long the rest of a job will take."""

import time

from fieldmarks.tasks.session import Progress


class Clock:
    """Extrapolates the pace of the current stage."""

    def __init__(self) -> None:
        self._stage = ""
        self._start = (0.0, 0)
        self._estimate: float | None = None

    def seconds_left(self, progress: Progress) -> float | None:
        now = time.monotonic()
        if progress.stage != self._stage or progress.done < self._start[1]:
            self._stage, self._start = progress.stage, (now, progress.done)
        started, done_then = self._start
        if progress.done > done_then:
            pace = (now - started) / (progress.done - done_then)
            self._estimate = pace * (progress.total - progress.done + progress.later)
        return self._estimate


def rough_duration(seconds: float) -> str:
    if seconds < 55:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
