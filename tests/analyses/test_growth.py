"""Large photos, large inputs, and a store that is too small or can't be written."""

import errno
import os
import re
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import fieldmarks
from fieldmarks import batches, demo, devices
from fieldmarks.analyses import one_pass
from fieldmarks.analyses.room import stored_bytes
from fieldmarks.batches import batch_size
from fieldmarks.cli import main
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import load_photo
from fieldmarks.relevance.capture import prepare
from fieldmarks.relevance.explanation import RULES, Explanation
from fieldmarks.relevance.reference import ZennitExplanation
from fieldmarks.relevance.transfers import Spread
from fieldmarks.study import photos as reading
from fieldmarks.tasks.ahead import Ahead
from fieldmarks.tasks.store import Store
from support.networks import Residual, seeded
from support.small import EXACT, FIRST, ONE_PASS, SECOND, open_small


def test_a_large_photo_is_decoded_once_on_the_way_to_a_report(photos, tmp_path, monkeypatch):
    def counted(path, **options):
        decodes[path, threading.current_thread() is threading.main_thread()] += 1
        return load_photo(path, **options)

    Image.open(large := photos / FIRST / "0.jpg").resize((1800, 1200)).save(large)
    decodes = Counter()
    monkeypatch.setattr(reading, "load_photo", counted)
    for step in (lambda found: found, lambda found: found.report(tmp_path / "report.html")):
        monkeypatch.setattr(reading, "_decoded", Ahead(2, reading.KEPT_BYTES))  # as in another process
        step((study := open_small(photos)).discover(FIRST, **ONE_PASS))
    assert (decodes[large, False], decodes[large, True]) == (1, 0)
    expected = study.study.record.preprocessing.render(load_photo(large))
    assert np.array_equal(reading.model_pixels(study.study, f"{FIRST}/0.jpg"), expected)


def test_the_input_is_normalised_as_on_the_host(small):
    pixels = np.random.default_rng(0).integers(256, size=(2, 9, 7, 3), dtype=np.uint8)
    expected = small.study.record.preprocessing.normalise(pixels)
    assert small.study.model_input(pixels).cpu().numpy() == pytest.approx(expected, abs=1e-6)


def test_a_store_that_is_a_little_too_small_keeps_every_classs_concepts(small, photos, monkeypatch):
    def discover_all(study):
        return [study.discover(label, **ONE_PASS).as_dict() for label in (FIRST, SECOND)]

    discover_all(small)
    monkeypatch.setenv("FIELDMARKS_CACHE_LIMIT_GB", str(0.85 * (needed := Store().usage().total) / 1e9))
    Store().free()
    first = discover_all(small)
    assert Store().usage().total <= 0.85 * needed
    monkeypatch.setattr(one_pass, "_passed", None)
    assert discover_all(open_small(photos)) == first


def test_a_stored_result_needs_no_writable_folder(small, photos, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    expected = [small.discover(FIRST, **ONE_PASS, limit=limit).as_dict() for limit in (6, 8)]
    monkeypatch.setattr(Path, "replace", refuse)
    monkeypatch.setattr(os, "utime", refuse)
    study = open_small(photos)
    assert [study.discover(FIRST, **ONE_PASS, limit=limit).as_dict() for limit in (6, 8)] == expected
    assert study.discover(FIRST, **ONE_PASS, eps=0.3).result.found.eps == 0.3


def test_a_job_that_will_not_fit_says_so_first(photos, monkeypatch):
    monkeypatch.setenv("FIELDMARKS_CACHE_LIMIT_GB", "0.0001")
    said = []
    open_small(photos, progress=said.append).discover(FIRST, **ONE_PASS)
    stages = [progress.stage for progress in said]
    (news,) = [number for number, progress in enumerate(said) if progress.is_news]
    assert "FIELDMARKS_CACHE_LIMIT_GB" in stages[news] and news < stages.index("Choosing the neurons")


def test_all_classes_together_are_weighed_against_the_store(photos, monkeypatch, capsys):
    monkeypatch.setenv("FIELDMARKS_CACHE_LIMIT_GB", "0.0003")
    study = ["--model=demo", f"--weights={demo.WEIGHTS}", f"--images={photos}"]
    assert main(["discover", *study, "--all", "--recipe=default", "--components=5"]) == 0
    assert re.findall(r"The results for (\d+) photos", capsys.readouterr().err) == ["16"]


def test_the_estimate_is_near_what_real_photos_take(real_data, pretrained):
    study = fieldmarks.open_study(pretrained("resnet18.a1_in1k"), real_data / "groceries")
    study.discover("banana", limit=10)
    assert 0.5 < Store().usage().total / stored_bytes(study.study, 10, Recipe()) < 2
    assert stored_bytes(study.study, 1000 * 60, Recipe()) < Store().usage().limit / 2


def test_large_inputs_come_in_small_batches_or_are_refused_at_once(small, monkeypatch):
    assert [batch_size(10, (side, side)) for side in (128, 448, 1000, 2048)] == [10, 10, 2, 1]
    monkeypatch.setattr(devices, "free_bytes", lambda device: 10**6)
    with pytest.raises(FieldmarksError, match="Use the default recipe"):
        small.discover(FIRST, **EXACT)
    assert "Relevances" not in Store().usage().bytes_by_kind


def test_the_engine_loads_where_no_folder_can_be_written():
    code = (
        "from numba.core import caching; caching.CacheImpl._locator_classes = []\n"
        "from fieldmarks.relevance import explanation"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_closed_pipe_is_no_error():
    os.close((pipe := os.pipe())[0])
    run = subprocess.run(
        [sys.executable, "-m", "fieldmarks", "cache"], stdout=pipe[1], stderr=subprocess.PIPE
    )
    os.close(pipe[1])
    assert (run.returncode, run.stderr) == (0, b"")


def test_a_large_photos_exact_maps_are_made_one_at_a_time(monkeypatch):
    network, sizes = prepare(seeded(Residual), (3, 12, 12)), set()
    monkeypatch.setattr(batches, "USUAL_AREA", 1)
    image, neurons, spread = torch.randn(3, 12, 12), network.neurons[-4:], Spread.__call__
    monkeypatch.setattr(Spread, "__call__", lambda self, maps: sizes.add(len(maps)) or spread(self, maps))
    network.layers[-1].register_forward_pre_hook(lambda _, inputs: sizes.add(len(inputs[0])))
    Explanation(network, image, 0, RULES["same-sign"]).coarse_maps(neurons)
    ZennitExplanation(network, image, 0, "same-sign").coarse_maps(neurons)
    assert sizes == {1}
