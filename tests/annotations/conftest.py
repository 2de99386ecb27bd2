import json

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def write(tmp_path):
    """Save text, pixels or JSON under the test's folder."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            content = Image.fromarray(content)
        if isinstance(content, Image.Image):
            content.save(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return path

    return write


@pytest.fixture
def drawn(tmp_path_factory):
    """An annotated image's masks at its own size."""

    def drawn(image):
        path = tmp_path_factory.mktemp("photo") / "photo.png"
        Image.new("L", image.size).save(path)
        return image.masks(path, (0, 0, *image.size), image.size[::-1])

    return drawn


@pytest.fixture
def boxes(drawn):
    """The box (x0, y0, x1, y1) around each mask of an annotated image."""
    return lambda image: {name: Image.fromarray(mask).getbbox() for name, mask in drawn(image).items()}
