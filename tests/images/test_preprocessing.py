import json
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image
from torchvision import transforms

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Preprocessing


@pytest.mark.parametrize("size", [(500, 333), (301, 447), (224, 224), (50, 31)])
@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({}, [transforms.Resize(256), transforms.CenterCrop(224)]),
        ({"crop_fraction": 224 / 232}, [transforms.Resize(232), transforms.CenterCrop(224)]),
        (
            {"fit": "squash", "size": 96, "interpolation": "bicubic"},
            [transforms.Resize((96, 96), transforms.InterpolationMode.BICUBIC)],
        ),
        (
            {"mean": (0.5,), "std": (0.25,)},
            [transforms.Grayscale(), transforms.Resize(256), transforms.CenterCrop(224)],
        ),
    ],
)
def test_input_equals_torchvisions(size, settings, steps):
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8))
    ours = Preprocessing(**settings)
    expected = transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(ours.mean, ours.std)])
    batch = ours.normalise(ours.render(photo)[None])
    assert batch.dtype == np.float32
    np.testing.assert_allclose(batch[0], expected(photo), atol=1e-5)


def test_another_size_shows_the_same_view():
    photo = Image.new("RGB", (512, 256), "red")
    assert Preprocessing().view(*photo.size) == (144, 16, 368, 240)
    photo.paste("blue", (140, 12, 372, 244))
    assert np.array_equal(Preprocessing().render(photo, size=100), np.full((100, 100, 3), (0, 0, 255)))


def test_settings_survive_json():
    assert Preprocessing(**json.loads(json.dumps(asdict(Preprocessing())))) == Preprocessing()


@pytest.mark.parametrize(
    "settings",
    [
        {"size": 0},
        {"fit": "pad"},
        {"crop_fraction": 1.5},
        {"mean": (0.5,)},
        {"mean": None},
        {"std": (1, 1, 0)},
        {"interpolation": "nearest"},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(FieldmarksError, match=next(iter(settings)).replace("_", " ")):
        Preprocessing(**settings)
