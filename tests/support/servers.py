"""A real dashboard on this machine's loopback, and a real browser."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

import psutil

BROWSER_FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def address(port, page, study, **parameters):
    return f"http://localhost:{port}/{page}?{urlencode({'study': study.study.id, **parameters})}"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def until(condition: Callable[[], object], seconds: float = 120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def dashboard(
    *options: str, port: int | None = None, command=None, cwd=None, log=subprocess.DEVNULL, **environment: str
) -> Iterator[tuple[int, subprocess.Popen]]:
    port = port or free_port()
    environment = {
        **os.environ,
        "STREAMLIT_SERVER_HEADLESS": "true",
        "STREAMLIT_SERVER_PORT": str(port),
        **environment,
    }
    with subprocess.Popen(
        command or [sys.executable, "-m", "fieldmarks", *options],
        env=environment,
        cwd=cwd,
        stdout=log,
    ) as server:
        try:
            until(lambda: server.poll() is not None or listens(port))
            assert server.poll() is None
            yield port, server
        finally:
            workers = psutil.Process(server.pid).children() if server.poll() is None else []
            server.kill()
            for worker in workers:  # it would go on writing for a moment
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
