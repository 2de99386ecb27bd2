import errno
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from fieldmarks.arrays import Array
from fieldmarks.errors import FieldmarksError
from fieldmarks.storage import files
from fieldmarks.storage.files import digest
from fieldmarks.storage.records import change_record, read_record
from fieldmarks.tasks.store import FORMAT, Store, entry_name


@dataclass
class Result:
    name: str
    values: dict[str, Array]


def result(seed=0):
    return Result(
        "<é>", {"a": np.random.default_rng(seed).random((50, 50))[::-1].T, "none": np.zeros((0, 3), np.uint8)}
    )


def test_a_result_comes_back_whole():
    Store().put(digest(1), result())
    found = Store().get(Result, digest(1))
    assert (
        found.name == "<é>"
        and np.array_equal(found.values["a"], result().values["a"])
        and found.values["none"].shape == (0, 3)
    )
    assert Store().get(Result, digest(2)) is None


def test_any_damage_is_noticed():
    store, random = Store(), np.random.default_rng(0)
    store.put(digest(1), result())
    path = store.folder / entry_name(Result, digest(1))
    whole = path.read_bytes()
    for place in [0, 5, len(whole) - 1, *random.integers(len(whole), size=40)]:
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            assert store.get(Result, digest(1)) is None


def test_the_least_recently_used_go_first_and_other_files_never(monkeypatch):
    monkeypatch.setenv("FIELDMARKS_CACHE_LIMIT_GB", "0.0001")
    store = Store()
    store.put(digest(0), result())
    (mine := store.folder / str(FORMAT) / "Result" / "mine.txt").write_text("keep")
    for number in range(1, 12):
        store.put(digest(number), result(number))
        os.utime(store.folder / entry_name(Result, digest(number)), (number, number))
        assert store.get(Result, digest(0)) and store.usage().total <= 100_000
    assert store.get(Result, digest(11)) and not store.get(Result, digest(1))
    store.free()
    assert store.usage().total == 0 and mine.exists()


@dataclass
class Words:
    words: list[str]


def test_a_full_disk_is_named_and_loses_nothing(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    change_record(Words, path := tmp_path / "words.json", lambda _: Words(["kept"]))
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(FieldmarksError, match="disk is full"):
        change_record(Words, path, lambda _: Words([]))
    assert read_record(Words, path).words == ["kept"] and not list(tmp_path.glob(".partial*"))


@pytest.mark.parametrize(("content", "cause"), [("{", "damaged"), ('{"format": 99}', "newer")])
def test_a_record_that_cannot_be_read_is_never_overwritten(content, cause, tmp_path):
    (path := tmp_path / "words.json").write_text(content)
    with pytest.raises(FieldmarksError, match=cause):
        change_record(Words, path, lambda _: Words([]))
    assert path.read_text() == content


def test_the_kind_that_takes_most_room_goes_first_however_new_it_is():
    (store := Store()).put(digest(0), Words(["old and small"]))
    os.utime(store.folder / entry_name(Words, digest(0)), (0, 0))
    for number in range(4):
        store.put(digest(number), result(number))
    store.free(keep=store.usage().total // 2)
    assert store.get(Words, digest(0)) and store.get(Result, digest(3)) and not store.get(Result, digest(0))


def test_a_new_process_does_not_measure_the_store_again(monkeypatch):
    Store().put(digest(0), result())
    monkeypatch.setattr(Store, "_entries", None)
    Store().put(digest(1), result())
    assert Store().get(Result, digest(1))


def test_a_file_is_replaced_once_its_reader_lets_go(tmp_path, monkeypatch):
    def as_on_windows(new, old):
        if refusals:
            raise refusals.pop()
        os.replace(new, old)  # noqa: PTH105

    change_record(Words, path := tmp_path / "words.json", lambda _: Words(["old"]))
    refusals = [PermissionError(errno.EACCES, "Access is denied")] * 3
    monkeypatch.setattr(files, "REPLACING_TRIES", 100)
    monkeypatch.setattr(Path, "replace", as_on_windows)
    change_record(Words, path, lambda _: Words(["new"]))
    assert read_record(Words, path).words == ["new"]
