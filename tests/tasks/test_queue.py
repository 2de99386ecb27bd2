import pytest

from fieldmarks.analyses.discovery import discover, stored_run
from fieldmarks.analyses.predictions import predict_sample
from fieldmarks.analyses.selection import Selection
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.relevance.explanation import Explanation
from fieldmarks.study.study import Study
from fieldmarks.tasks import queue, worker
from fieldmarks.tasks.session import NotComputedError, Session
from support.small import FIRST, QUICK, SECOND


@pytest.fixture
def study(small):
    return Study.load(small.study.id, Session(computes=False))


def submit(study, label=FIRST):
    with pytest.raises(NotComputedError) as missing:
        discover(study, Selection(label, 0, recipe=Recipe("exact", **QUICK)))
    return queue.submit(missing.value.request)


def during_maps(monkeypatch, action):
    original = Explanation.coarse_maps
    monkeypatch.setattr(
        Explanation, "coarse_maps", lambda self, neurons: (action(), original(self, neurons))[1]
    )


def test_two_people_share_one_job(study):
    assert submit(study) == submit(study) and len(queue.all_jobs()) == 1
    assert worker.run_next_job() and not worker.run_next_job()
    assert queue.all_jobs()[0].state == "done" and len(stored_run(study, FIRST).files) == 8


def test_a_cancelled_job_stops_and_can_be_resumed(study, monkeypatch):
    job = submit(study)
    with monkeypatch.context() as patch:
        during_maps(patch, lambda: queue.cancel(job.id))
        worker.run_next_job()
    assert queue.find(job.id).state == "cancelled" and stored_run(study, FIRST) is None
    submit(study)
    worker.run_next_job()
    assert stored_run(study, FIRST)


def test_background_work_waits_and_a_hurried_job_goes_first(study, monkeypatch):
    background, first, second = (
        queue.submit(predict_sample.request(study)),
        submit(study),
        submit(study, SECOND),
    )
    during_maps(monkeypatch, lambda: queue.hurry(second.id))
    worker.run_next_job()
    assert [job.id for job in queue.queued()] == [second.id, first.id, background.id]


@pytest.mark.parametrize(
    "error", [MemoryError(), RuntimeError("CUDA out of memory. Tried to allocate 2 GiB")]
)
def test_running_out_of_memory_is_said_in_plain_words(study, monkeypatch, error):
    def fail():
        raise error

    job = submit(study)
    during_maps(monkeypatch, fail)
    worker.run_next_job()
    assert queue.find(job.id).state == "failed" and "not enough memory" in queue.find(job.id).error


def test_a_job_that_keeps_killing_its_worker_fails(study):
    job = submit(study)
    for _ in range(queue.MAX_FRUITLESS_STARTS):
        with queue.claim(job.id):
            assert queue.find(job.id).state == "running"
        assert queue.find(job.id).state == "interrupted"
    assert not worker.run_next_job() and "lack of memory" in queue.find(job.id).error
