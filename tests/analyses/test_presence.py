import numpy as np
from PIL import Image

import fieldmarks


def test_a_banana_has_bananas_concepts_and_a_bird_or_plain_grey_has_none(real_data, pretrained, tmp_path):
    study = fieldmarks.open_study(pretrained("resnet18.a1_in1k"), real_data / "groceries")
    label = next(label for label in study.study.catalogue.classes if "banana" in label.lower())
    bananas = study.study.catalogue.classes[label]
    found = study.discover(label, limit=len(bananas) - 5)
    Image.new("RGB", (224, 224), "grey").save(grey := tmp_path / "grey.png")
    albatross = sorted(real_data.glob("birds/images/*Albatross/*"))[0]
    assert [found.present(path) for path in (grey, albatross)] == [{}, {}]
    assert set(found.explain(albatross).concepts) == {None}
    familiar = [
        sum(region.share for region in found.explain(file).regions if region.concept is not None)
        for file in set(bananas) - set(found.files)
    ]
    assert np.median(familiar) > 0.5


def test_a_photo_shows_each_concept_once(demo):
    found = demo.discover("Bluebib Pipkin", limit=30, recipe="default")
    for file in found.files[:5]:
        shown = [region.concept for region in found.explain(file).regions if region.concept is not None]
        assert sorted(shown) == sorted(set(found.labels[found.files.index(file)]) - {-1})
