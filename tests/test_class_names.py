import pytest

from fieldmarks.class_names import read_class_names
from fieldmarks.errors import FieldmarksError
from fieldmarks.models.statements import statements


def read(folder, suffix, text):
    path = folder / f"names.{suffix}"
    path.write_text(text, encoding="utf-8")
    return read_class_names(path)


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("txt", "\ufeffjay\r\n\r\n blue tit \r\n"),
        ("txt", "2 blue tit\n1 jay\n"),
        ("txt", "0: jay\n1: blue tit"),
        ("txt", "n01580077 jay\nn01592084 blue tit"),
        ("txt", "blue tit 1\njay 0"),
        ("txt", "{1: 'blue tit',\n 0: 'jay'}"),
        ("txt", "['jay', 'blue tit']"),
        ("csv", "category_id,name\n2,blue tit\n1,jay"),
        ("csv", "No.,Species\n1,blue tit\n0,jay"),
        ("csv", "name,target\nblue tit,1\njay,0"),
        ("json", '[["blue tit", 1], ["jay", 0]]'),
        ("json", '{"blue tit": "1", "jay": "0"}'),
        ("csv", "jay\nblue tit"),
        ("csv", "jay,blue tit"),
        ("csv", "index,name\n1.0,blue\xa0tit\n0.0,jay"),
        ("csv", "1,blue tit\n0,jay"),
        ("csv", "My classes;\n\nClass Name;Index\nblue tit;1\njay;0"),
        ("csv", "label,name,photos\n1,blue tit,7\n0,jay,9"),
        ("csv", "label,photos\njay,1\nblue tit,0"),
        ("json", '["jay", "blue tit"]'),
        ("json", '{"1": "blue tit", "0": "jay"}'),
        ("json", '{"blue tit": 1, "jay": 0}'),
        ("json", '{"0": ["n01580077", "jay"], "1": ["n01592084", "blue tit"]}'),
        ("json", '{"model_type": "resnet", "id2label": {"0": "jay", "1": "blue tit"}}'),
    ],
)
def test_names_come_in_output_order(tmp_path, suffix, text):
    assert read(tmp_path, suffix, text) == ["jay", "blue tit"]


@pytest.mark.parametrize(
    "names",
    [
        ["20 km/h", "30 km/h"],
        ["0", "1", "2"],
        ["grade 2", "grade 1"],
        ["[none]", "cat"],
        ["tench, Tinca tinca", "crane"],
    ],
)
def test_numbers_and_commas_can_be_part_of_a_name(tmp_path, names):
    assert read(tmp_path, "txt", "\n".join(names)) == names


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("txt", "\n", "no class names"),
        ("txt", "0 a\n2 b", "no class number 1"),
        ("txt", "0 a\n0 b", "both have the number 0"),
        ("csv", "a,b\nc,d", "which column"),
        ("csv", "id,name\n0,a\n1,", "line 3"),
        ("csv", "index\n0\n1", "which column"),
        ("csv", "code,name\n1,a\n0,b", "'code' may number the outputs"),
        ("json", "[null]", "not a class name"),
        ("json", "{", "not valid JSON"),
    ],
)
def test_unclear_files_are_refused(tmp_path, suffix, text, message):
    with pytest.raises(FieldmarksError, match=message):
        read(tmp_path, suffix, text)


@pytest.mark.parametrize(
    "saved",
    [
        {"classes": ("jay", "tit")},
        {"hyper_parameters": {"class_names": ["jay", "tit"]}},
        {"meta": {"dataset_meta": {"classes": ("jay", "tit")}}},
        {"hyper_parameters": {"seed": 0, "epochs": 1}, "meta": {"CLASSES": ["jay", "tit"]}},
    ],
)
def test_names_are_found_where_training_scripts_save_them(tmp_path, saved):
    assert statements(tmp_path / "best.pt", saved)[0].class_names == ["jay", "tit"]


def test_excels_unicode_text(tmp_path):
    (tmp_path / "names.txt").write_text("name\tindex\r\nmésange\t1\r\njay\t0\r\n", encoding="utf-16")
    assert read_class_names(tmp_path / "names.txt") == ["jay", "mésange"]
