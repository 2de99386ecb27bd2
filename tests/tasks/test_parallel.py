import multiprocessing
import os
import signal
from types import SimpleNamespace
from unittest import mock

import joblib
import psutil
import pytest
import torch

import fieldmarks
from fieldmarks import demo, devices
from fieldmarks.tasks import parallel
from fieldmarks.tasks.store import Store
from support.small import EXACT, FIRST, ONE_PASS, open_small, write_stamped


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


def test_workers_audit_as_one_process_does_and_outlive_a_stop(tmp_path):
    write_stamped(tmp_path, count=25)
    (tmp_path / demo.SHORTCUT_SPECIES / "cut.jpg").write_bytes(b"not a photo")
    alone, stops = open_small(tmp_path).audit().as_dict(), [KeyboardInterrupt]

    def stop_once(progress):
        if progress.stage == "Testing each class" and progress.done and stops:
            raise stops.pop()

    Store().free()
    with fieldmarks.workers(2):
        with pytest.raises(KeyboardInterrupt):
            open_small(tmp_path, progress=stop_once).audit()
        started = set(multiprocessing.active_children())
        spread = open_small(tmp_path).audit().as_dict()
        assert started and started == set(multiprocessing.active_children())
    assert spread["not_tested"] == alone["not_tested"] and alone["findings"][0]["kind"] == "mark"
    for found, expected in zip(spread["findings"], alone["findings"], strict=True):
        assert (found["id"], found["level"]) == (expected["id"], expected["level"])
        assert sorted(found["files"]) == sorted(expected["files"])


@pytest.mark.parametrize("count", [0, 10_000])
def test_an_impossible_number_of_workers_is_refused(count):
    with (
        pytest.raises(fieldmarks.FieldmarksError, match="at least 1, and at most"),
        fieldmarks.workers(count),
    ):
        pass


@pytest.mark.parametrize(
    ("chosen", "free", "expected"), [(None, 80e9, 8), (None, 11e9, 2), (None, 1e9, 1), (3, 80e9, 3)]
)
def test_a_gpu_gets_as_many_processes_as_fit_unless_the_user_has_chosen(chosen, free, expected, monkeypatch):
    monkeypatch.setattr(devices, "choose_device", lambda name: torch.device("cuda", 0))
    monkeypatch.setattr(devices, "free_bytes", lambda device: free)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=128e9))
    monkeypatch.setattr(parallel, "_gpu_count", lambda: 1)
    for counter in (os, joblib):
        monkeypatch.setattr(counter, "cpu_count", lambda: 16)
    with fieldmarks.workers(chosen), parallel.feeding_gpus("auto"):
        assert joblib.effective_n_jobs(None) == expected
