"""Progress on standard error."""

import sys
import time

from fieldmarks.jobs.timing import Clock, rough_duration
from fieldmarks.workflow.session import Progress

LOG_SECONDS = 15


class ProgressLine:
    """One line that is rewritten on a terminal. A log gets a line now and then."""

    def __init__(self) -> None:
        self._clock, self._logged = Clock(), time.monotonic()

    def __call__(self, progress: Progress) -> None:
        left, share = self._clock.seconds_left(progress), progress.done / max(1, progress.total)
        count = f"{progress.done}/{progress.total}" if progress.counts_items else f"{share:.0%}"
        line = f"{progress.stage}: {count}" + (f", about {rough_duration(left)} left" if left else "")
        if sys.stderr.isatty():
            print(f"\033[K{line if share < 1 else ''}", end="\r", file=sys.stderr)
        elif time.monotonic() - self._logged > LOG_SECONDS:
            self._logged = time.monotonic()
            print(line, file=sys.stderr)

    @staticmethod
    def clear() -> None:
        if sys.stderr.isatty():
            print("\033[K", end="", file=sys.stderr, flush=True)
