import numpy as np
import pytest
from scipy.ndimage import binary_dilation, binary_erosion

from fieldmarks.demo import LOOK_ALIKE_MARK, LOOK_ALIKES, SPECIES
from fieldmarks.demo.pictures import Picture, draw_picture, stamp
from fieldmarks.demo.species import BIRD, MARKS, PARTS, WATERMARK

NEIGHBOURS = np.ones((3, 3), dtype=bool)


def assert_differ_just_at(first: Picture, second: Picture, mask: np.ndarray) -> None:
    """All of the mask's inside changed, and nothing beyond its anti-aliased edge."""
    changed = (np.asarray(first.image) != np.asarray(second.image)).any(axis=2)
    assert mask.sum() > 200
    assert changed[binary_erosion(mask, NEIGHBOURS)].all()
    # A sliver thinner than a pixel tints the picture without covering any pixel's centre.
    assert (changed & ~binary_dilation(mask, NEIGHBOURS)).sum() <= 0.02 * mask.sum()


@pytest.mark.parametrize("mark", MARKS)
def test_a_marks_mask_is_what_changes_when_it_is_left_out(mark):
    for seed in range(6):
        marked = draw_picture(MARKS, seed=seed)
        assert_differ_just_at(marked, draw_picture(set(MARKS) - {mark}, seed=seed), marked.masks[mark])


def test_the_watermarks_mask_is_what_stamping_changes():
    plain = draw_picture(MARKS, seed=0)
    stamped = stamp(plain, seed=0)
    assert_differ_just_at(plain, stamped, stamped.masks[WATERMARK])


def test_features_do_not_overlap_and_lie_on_a_bird_that_is_whole_in_the_frame():
    for seed in range(20):
        masks = stamp(draw_picture(MARKS, seed=seed), seed=seed).masks
        features = np.array([masks[name] for name in (*MARKS, *PARTS)])
        assert features.any(axis=(1, 2)).all()
        assert (features.sum(axis=0) <= masks[BIRD]).all()
        assert not (masks[BIRD] & masks[WATERMARK]).any()
        assert masks[BIRD][1:-1, 1:-1].sum() == masks[BIRD].sum()


def test_look_alikes_differ_only_in_their_one_mark():
    marks = {species.name: species.marks for species in SPECIES}
    first, second = (draw_picture(marks[name], seed=3) for name in LOOK_ALIKES)
    assert first.masks.keys() ^ second.masks.keys() == {LOOK_ALIKE_MARK}
    assert_differ_just_at(first, second, (first.masks | second.masks)[LOOK_ALIKE_MARK])
