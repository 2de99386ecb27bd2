"""Progress on standard error."""

import sys

from tqdm import tqdm

from fieldmarks.tasks.session import Progress

LOG_SECONDS = 15


class ProgressBars:
    """One bar for each stage, which goes when it ends. A log gets a line now and then."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def __call__(self, progress: Progress) -> None:
        if progress.is_news:
            say(progress.stage)
            return
        if self._bar is None or self._bar.desc != progress.stage or progress.done < self._bar.n:
            self.close()
            pause = 0.1 if sys.stderr.isatty() else LOG_SECONDS
            count = "{n_fmt}/{total_fmt}" if progress.counts_items else "{percentage:.0f}%"
            layout = "{desc} {bar} " + count + ", {remaining} left"
            self._bar = tqdm(
                desc=progress.stage,
                total=progress.total,
                leave=False,
                delay=pause,
                mininterval=pause,
                bar_format=layout,
            )
        self._bar.update(progress.done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None


BARS = ProgressBars()


def say(text: str) -> None:
    BARS.close()
    print(text, file=sys.stderr)
