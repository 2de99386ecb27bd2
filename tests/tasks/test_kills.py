"""Real processes, really killed."""

import multiprocessing
import os
import random
import time

import numpy as np
import psutil

from fieldmarks.analyses.discovery import discover
from fieldmarks.tasks import queue, worker
from fieldmarks.tasks import store as storage
from support.servers import dashboard, until
from support.small import FIRST, open_small, write_small

KILLS = 20


def everything(found):
    return found.as_dict(), np.stack([found.components(file) for file in found.files]).tobytes()


def test_twenty_kills_corrupt_nothing_and_change_nothing(tmp_path):
    write_small(tmp_path / "photos", count=50)
    study, store, moments = open_small(tmp_path / "photos"), storage.Store(), random.Random(0)
    found = study.discover(FIRST, recipe="exact", neurons=100)
    expected = everything(found)
    store.free()
    job = queue.submit(discover.request(study.study, found.result.run.selection))
    processes = multiprocessing.get_context("forkserver")  # so that PyTorch is imported once, not 21 times
    processes.set_forkserver_preload(worker.LIBRARIES)
    for kill in range(KILLS + 1):
        stored = store.usage().total
        (process := processes.Process(target=worker.main, args=[os.getpid()])).start()
        try:
            if kill == KILLS:
                until(lambda: queue.find(job.id).state == "done")
                break
            until(lambda before=stored: store.usage().total > before)
            time.sleep(moments.uniform(0, 0.15))
        finally:
            process.kill()
            process.join()
        assert queue.find(job.id).state == "interrupted"
    assert queue.find(job.id).interruptions == KILLS
    for path in store.folder.glob("*/*/*/[0-9a-f]*"):
        assert storage.zstandard.decompress(path.read_bytes())  # checks the frame's checksum
    study.study.session.computes = False
    assert everything(study.discover(FIRST, recipe="exact", neurons=100)) == expected


def test_a_dead_worker_is_replaced_and_none_outlives_its_server():
    with dashboard() as (_, server):
        (first,) = until(psutil.Process(server.pid).children)
        first.kill()
        (second,) = until(
            lambda: [child for child in psutil.Process(server.pid).children() if child != first]
        )
        server.kill()
        until(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE, 20)
