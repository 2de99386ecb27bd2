"""The dashboard's process."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from streamlit.web import cli

from fieldmarks.errors import FieldmarksError
from fieldmarks.sharing import SERVING, Sharing
from fieldmarks.tasks.worker import running_workers
from fieldmarks.ui.access import launch_link


def run(script: Path) -> int:
    return cli.main(["run", str(script)], prog_name="fieldmarks")


@asynccontextmanager
async def workers_running(_app: object) -> AsyncIterator[None]:
    os.environ[SERVING] = "1"
    if not Sharing.current().is_shared:  # a mistyped setting stops the server here
        print(f"\n  Only your account gets in. Anyone else needs this link:\n  {launch_link()}", flush=True)
    count = os.environ.get("FIELDMARKS_WORKERS") or "1"
    if not count.isdecimal() or int(count) < 1:
        raise FieldmarksError(f"The number of workers must be at least 1, not {count!r}.")
    with running_workers(int(count)):
        yield
