"""The dashboard's process."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from streamlit.web import cli

from fieldmarks.errors import FieldmarksError
from fieldmarks.jobs.worker import running_workers
from fieldmarks.sharing import SERVING, Sharing


def run(script: Path) -> int:
    return cli.main(["run", str(script)], prog_name="fieldmarks")


@asynccontextmanager
async def workers_running(_app: object) -> AsyncIterator[None]:
    os.environ[SERVING] = "1"
    Sharing.current()  # a mistyped setting stops the server now
    count = os.environ.get("FIELDMARKS_WORKERS") or "1"
    if not count.isdecimal() or int(count) < 1:
        raise FieldmarksError(f"The number of workers must be at least 1, not {count!r}.")
    with running_workers(int(count)):
        yield
