import pytest

from fieldmarks.annotations import read_annotations
from fieldmarks.errors import FieldmarksError

XML = """<annotations><image name="a.jpg" subset="Validation" width="40" height="30">
  <box label="box" xtl="10" ytl="10" xbr="20" ybr="14" rotation="90"/>
  <polygon label="polygon" points="1,2;5,2;5,6;1,6"/>
  <ellipse label="ellipse" cx="20" cy="15" rx="12" ry="2" rotation="45"/>
  <mask label="mask" rle="1, 2, 3" left="5" top="6" width="3" height="2"/>
  <polyline label="line" points="1,2;5,2"/>
</image></annotations>"""


def test_every_shape(write, boxes, drawn):
    annotations = read_annotations(write("a.xml", XML))
    (image,) = annotations.images
    assert (image.split, len(annotations.skipped)) == ("val", 1)
    assert (
        boxes(image).items() > {"box": (13, 7, 17, 17), "polygon": (1, 2, 5, 6), "mask": (6, 6, 8, 7)}.items()
    )
    ellipse = drawn(image)["ellipse"]
    assert ellipse[21, 26] and not ellipse[8, 26]  # turned clockwise


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY e "x">]><annotations>&e;</annotations>', "not plain, valid XML"),
        ("<annotations><track/></annotations>", "CVAT for images"),
        (XML.replace('rx="12"', 'rx="inf"'), "image a.jpg is malformed"),
    ],
)
def test_refusals(write, text, message):
    with pytest.raises(FieldmarksError, match=message):
        read_annotations(write("a.xml", text))
