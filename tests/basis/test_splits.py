import pytest

from fieldmarks.basis.splits import split_images
from fieldmarks.errors import FieldmarksError


def test_a_seeded_partition():
    training, validation = split_images(range(100))
    assert len(training) == 70 and sorted(training + validation) == list(range(100))
    assert split_images(range(100))[0] == training != split_images(range(100), seed=1)[0]


def test_needs_an_image_for_each_part():
    assert [len(part) for part in split_images("ab")] == [1, 1]
    with pytest.raises(FieldmarksError, match="at least 2"):
        split_images("a")
