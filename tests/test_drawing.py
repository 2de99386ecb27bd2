import numpy as np
from PIL import Image

from fieldmarks import drawing


def test_a_photo_that_is_not_square_keeps_its_shape_and_its_region():
    photo, heat = Image.new("RGB", (400, 100), "white"), np.zeros((28, 28), np.uint8)
    heat[:, 21:] = 255
    lit = drawing.spotlight(photo, heat, "red")
    others = drawing.over(photo, heat * 1.0), drawing.painted(photo, [(heat > 0, "red")])
    assert {picture.size for picture in (lit, *others)} == {(224, 56)}
    assert lit.getpixel((200, 28)) == (255, 255, 255) != lit.getpixel((100, 28))


def test_no_colour_comes_twice():
    assert len({drawing.concept_colour(concept) for concept in range(-1, 150)}) == 151
