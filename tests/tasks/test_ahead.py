import pytest

from fieldmarks.tasks.ahead import Ahead


def test_work_is_done_once_and_the_oldest_results_go():
    ahead, done = Ahead(2, most_bytes=30), []

    def result(key):
        return ahead.result(key, lambda: done.append(key) or key, 10)

    assert [result(key) for key in "abcabda"] == list("abcabda") and done == list("abcd")
    assert result("c") == "c" and done == list("abcdc")


def test_a_failure_is_tried_again():
    (ahead := Ahead(1, most_bytes=10)).start("key", lambda: 1 / 0, 1)
    with pytest.raises(ZeroDivisionError):
        ahead.result("key", lambda: 1, 1)
    assert ahead.result("key", lambda: 1, 1) == 1
