import numpy as np
import pytest
from PIL import Image

from fieldmarks.annotations import read_annotations
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import load_photo

MASK = np.random.default_rng(0).random((20, 30)) < 0.5


def photo_of_mask(folder, orientation, scale=1):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(MASK.repeat(scale, 0).repeat(scale, 1)).save(folder / "a.png", exif=exif)
    return folder / "a.png"


@pytest.mark.parametrize("scale", [1, 3])
@pytest.mark.parametrize(
    ("orientation", "unturned"), [*((o, False) for o in range(1, 9)), *((o, True) for o in range(5, 9))]
)
def test_masks_follow_the_photo_through_turn_resize_and_crop(tmp_path, write, orientation, unturned, scale):
    photo = photo_of_mask(tmp_path, orientation, scale)
    upright = np.asarray(load_photo(photo))[::scale, ::scale, 0] > 0
    write("masks/spots/a.png", MASK if unturned else upright)
    (image,) = read_annotations(tmp_path / "masks").images
    masks = image.masks(photo, tuple(scale * side for side in (2, 5, 13, 19)), (14, 11))
    assert np.array_equal(masks["spots"], upright[5:19, 2:13])


@pytest.mark.parametrize("mask", [MASK.T, MASK[:, :20]])
def test_other_proportions_are_an_error(tmp_path, write, mask):
    (image,) = read_annotations(write("masks/spots/a.png", mask).parents[1]).images
    with pytest.raises(FieldmarksError, match="30×20 pixels, but was annotated at 20×"):
        image.masks(photo_of_mask(tmp_path, 1), (0, 0, 30, 20), (8, 8))
