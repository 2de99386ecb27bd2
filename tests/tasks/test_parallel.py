import os
import signal
from unittest import mock

import pytest

import fieldmarks
from fieldmarks.tasks.store import Store
from support.small import EXACT, FIRST, ONE_PASS, open_small


def assert_same(found, expected):
    """Other numbers of threads round differently, so the last digits may differ."""
    assert found.files == expected.files and (found.labels == expected.labels).all()
    assert found.result.found.shares == pytest.approx(expected.result.found.shares, abs=1e-3)


def test_local_workers_give_the_single_processs_result(small):
    alone = small.discover(FIRST, **ONE_PASS)
    Store().free()
    with fieldmarks.workers(2):
        assert_same(small.discover(FIRST, **ONE_PASS), alone)


@mock.patch.dict(os.environ)  # Dask sets thread counts there
def test_a_dask_cluster_gives_it_too_when_a_worker_dies(small, photos):
    distributed = pytest.importorskip("distributed")
    alone = small.discover(FIRST, **EXACT)
    Store().free()
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options) as cluster:
        victims = [cluster.workers[0].pid]

        def kill_one(progress):
            if progress.stage == "Finding components" and progress.done == 2 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        with fieldmarks.workers(dask=cluster.scheduler_address):
            assert_same(open_small(photos, progress=kill_one).discover(FIRST, **EXACT), alone)
    assert not victims
