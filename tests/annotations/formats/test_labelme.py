import base64

import numpy as np

from fieldmarks.annotations import read_annotations


def test_every_shape(write, boxes):
    png = write("m.png", np.eye(3, dtype=np.uint8)).read_bytes()
    shapes = [
        {"label": "polygon", "points": [[1, 2], [5, 2], [5, 6], [1, 6]]},
        {"label": "rectangle", "shape_type": "rectangle", "points": [[9, 8], [3, 4]]},
        {"label": "circle", "shape_type": "circle", "points": [[10, 10], [13, 14]]},
        {
            "label": "mask",
            "shape_type": "mask",
            "points": [[4.4, 5], [6.4, 7]],
            "mask": base64.b64encode(png).decode(),
        },
        {"label": "point", "shape_type": "point", "points": [[1, 1]]},
        {"label": "__ignore__", "points": [[1, 2], [5, 2], [5, 6]]},
    ]
    data = {"shapes": shapes, "imagePath": "..\\jay\\a.jpg", "imageWidth": 30, "imageHeight": 20}
    annotations = read_annotations(write("labels/a.json", data).parents[1])
    assert (annotations.images[0].name, len(annotations.skipped)) == ("jay/a.jpg", 2)
    assert boxes(annotations.images[0]) == {
        "polygon": (1, 2, 5, 6),
        "rectangle": (3, 4, 9, 8),
        "circle": (5, 5, 15, 15),
        "mask": (4, 5, 7, 8),
    }
