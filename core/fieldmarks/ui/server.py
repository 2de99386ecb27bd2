"""The dashboard's process."""

import os
import runpy
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path

from fieldmarks.sharing import SERVING, Sharing
from fieldmarks.tasks.parallel import checked_workers
from fieldmarks.tasks.worker import running_workers
from fieldmarks.ui.access import launch_link


def run(script: Path) -> None:
    """It ends the process."""
    sys.argv = ["streamlit", "run", str(script)]
    runpy.run_module("streamlit", run_name="__main__")


@asynccontextmanager
async def workers_running(_app: object) -> AsyncIterator[None]:
    os.environ[SERVING] = "1"
    if not Sharing.current().is_shared:  # a mistyped setting stops the server here
        print(f"\n  Only your account gets in. Anyone else needs this link:\n  {launch_link()}", flush=True)
    if Sharing.current().users:
        import_module("fieldmarks.ui.oidc")  # so does a Streamlit that can't log them in
    with running_workers(checked_workers(os.environ.get("FIELDMARKS_WORKERS") or 1)):
        yield
