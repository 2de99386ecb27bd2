import pytest

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import open_collection


@pytest.fixture
def open_table(tmp_path):
    (tmp_path / "x").mkdir()
    (tmp_path / "x/a.jpg").touch()

    def open_table(text):
        (tmp_path / "photos.csv").write_text(text)
        return open_collection(tmp_path / "photos.csv")

    return open_table


@pytest.mark.parametrize(
    "text",
    [
        "path,label,split\nx/b.jpg,dog,val\nx/a.jpg,cat,train",
        "x/a.jpg,cat,train\nx/b.jpg,dog,Validation",
        "My photos;;\n\n;Species;File name;set;note\n0;cat;x\\a.jpg;train;dark\n1;dog;./x/b.jpg;val;",
    ],
)
def test_columns_are_found(open_table, text):
    assert open_table(text).photos == [("x/a.jpg", "cat", "train"), ("x/b.jpg", "dog", "val")]


def test_paths_may_be_absolute(open_table, tmp_path):
    collection = open_table(f"{tmp_path}/x/a.jpg,cat")
    assert collection.path(collection.photos[0].file) == tmp_path / "x/a.jpg"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\n1,cat", "names no image"),
        ("x/a.jpg,cat,dark", "Head the right one"),
        ("path,label\nx/b,dog\nx/a.jpg,cat", "line 2"),
        ("x/a.jpg,cat\nx/a.jpg,dog", "listed before"),
        ("path,split\nx/a.jpg,holdout", "holdout"),
        ("y/a.jpg,cat", "not found"),
    ],
)
def test_unclear_tables_are_refused(open_table, text, message):
    with pytest.raises(FieldmarksError, match=message):
        open_table(text)


def test_an_odd_cell_among_columns_of_0_and_1_is_named(tmp_path):
    (path := tmp_path / "labels.csv").write_text("path,cat,dog\na.png,1,0\nb.png,N/A,1\n")
    with pytest.raises(FieldmarksError, match="line 3 has 'N/A'"):
        open_collection(path)


def test_the_path_can_name_the_column_of_the_classes(tmp_path):
    (tmp_path / "a.jpg").touch()
    (path := tmp_path / "t.csv").write_text("file,Bird kind,site\na.jpg,jay,north\nb.jpg,tit,south")
    with pytest.raises(FieldmarksError, match=r"t\.csv/\{Bird kind\}"):
        open_collection(path)
    assert list(open_collection(path / "{Bird kind}").classes) == ["jay", "tit"]
    with pytest.raises(FieldmarksError, match="no column 'kind'"):
        open_collection(path / "{kind}")


def test_numbers_as_r_and_numpy_write_them(open_table):
    assert [photo.label for photo in open_table("path,label\nx/a.jpg,3\nx/b.jpg,NA").photos] == ["3", None]
    assert open_table("path,cat,dog\nx/a.jpg,0.00e+00,1.00e+00").photos == [("x/a.jpg", "dog", None)]
