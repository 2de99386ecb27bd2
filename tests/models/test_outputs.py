import pytest

from fieldmarks.errors import FieldmarksError
from fieldmarks.models.outputs import Outputs, find_class, imagenet_outputs


def test_imagenet_classes_are_found_as_people_name_folders():
    outputs = imagenet_outputs(1000)
    assert [outputs.matches(name) for name in ("014.Indigo_Bunting", "granny smith", "n01580077")] == [
        [14],
        [948],
        [17],
    ]
    assert outputs.matches("048.European_Goldfinch") == []
    with pytest.raises(FieldmarksError, match="index of one"):
        outputs.find("crane")


def test_a_number_is_an_index_unless_it_is_typed_and_is_a_name():
    outputs = Outputs(["1", "10", "2"], "folders")
    assert [outputs.find("2"), outputs.find(1), outputs.find("0")] == [2, 1, 0]


def test_a_mistyped_class_gets_a_suggestion():
    assert find_class("blue jay", ["073.Blue_Jay", "087.Mallard"]) == "073.Blue_Jay"
    with pytest.raises(FieldmarksError, match=r"Did you mean 087\.Mallard"):
        find_class("Mallrd", ["073.Blue_Jay", "087.Mallard"])
