import numpy as np
import pytest

from fieldmarks.annotations import read_annotations
from fieldmarks.errors import FieldmarksError

HEADER = "image,split,ih,iw,sh,sw,object,part,scene\n"


@pytest.fixture(autouse=True)
def labels(write):
    write(
        "label.csv", "number,name,category\n1,door,part(9);object(2)\n258,car,object(5)\n3,street-s,scene(4)"
    )


def test_label_maps_and_whole_image_labels(tmp_path, write, boxes):
    pixels = np.zeros((3, 4, 6, 3), np.uint8)
    pixels[0, 1:, 2:], pixels[1, 1, 2], pixels[2, 2, 3] = (2, 1, 0), (1, 0, 0), (1, 0, 0)
    for name, plane in zip("opq", pixels, strict=True):
        write(f"images/ade/{name}.png", plane)
    write("index.csv", HEADER + "ade/a.jpg,val,8,12,4,6,ade/o.png,ade/p.png;ade/q.png,3")
    annotations = read_annotations(tmp_path)
    (image,) = annotations.images
    assert annotations.categories == {"car": "object", "door": "part", "street-s": "scene"}
    assert (image.name, image.split, image.features) == ("ade/a.jpg", "val", annotations.features)
    assert boxes(image) == {"car": (2, 1, 6, 4), "door": (2, 1, 4, 3), "street-s": (0, 0, 6, 4)}


@pytest.mark.parametrize(("cells", "message"), [("../o.png,,", "leads out"), (",,77", "no label 77")])
def test_bad_cells_are_named(tmp_path, write, cells, message):
    write("index.csv", f"{HEADER}a.jpg,val,8,12,4,6,{cells}")
    with pytest.raises(FieldmarksError, match=f"line 2.*{message}"):
        read_annotations(tmp_path)
