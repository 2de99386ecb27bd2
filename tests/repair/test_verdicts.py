import numpy as np
import pytest

from fieldmarks.analyses.repair.parts import parts_of
from fieldmarks.images import Collection, Photo
from fieldmarks.repair.verdicts import Sway, dependence
from fieldmarks.study.catalogue import Catalogue


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (71, 3, "fixed"),
        (71, 30, "reduced"),
        (71, 71, "unchanged"),
        (71, 68, "unchanged"),
        (20, 45, "worse"),
        (2, 0, "untested"),
    ],
)
def test_the_verdict_follows_the_photos_that_a_cue_turns(before, after, verdict):
    found = dependence(
        *(Sway(np.arange(120) < count, 0.9 * (np.arange(120) < count)) for count in (before, after))
    )
    assert found.verdict == verdict and found.after.low <= after / 120 <= found.after.high


def test_a_model_that_is_only_less_confident_is_unchanged():
    turned = np.arange(60) < 40
    assert dependence(Sway(turned, 0.9 * turned), Sway(turned, 0.6 * turned)).verdict == "unchanged"


@pytest.mark.parametrize("splits", [(None,), ("train",), ("test",), ("train", "val", "test"), (None, "test")])
def test_a_repair_is_judged_on_photos_that_it_never_saw(splits, tmp_path):
    photos = [Photo(f"a/{n}.jpg", "a", splits[n % len(splits)]) for n in range(300)]
    catalogue, files = Catalogue(Collection(tmp_path, "", photos)), [photo.file for photo in photos]
    parts = parts_of(catalogue, files)
    assert sorted(parts.learned + parts.inner + parts.judged) == sorted(files)
    assert min(map(len, (parts.learned, parts.inner, parts.judged))) > 5 and parts.is_seeded == (
        len(splits) == 1
    )
    assert {catalogue.split_of[file] for file in parts.learned + parts.inner} == {splits[0] or "other"}
    assert set(parts_of(catalogue, files[:100]).judged) <= set(parts.judged)
