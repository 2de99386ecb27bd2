import io
import stat
import zipfile

import pytest

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import open_collection, save_uploads, uploads


def zipped(*members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for member in members:
            archive.writestr(member, b"x" * 100)
    return file


def stored(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_zip_unpacks_without_hidden_files_and_links(tmp_path):
    link = zipfile.ZipInfo("set/cat/link.jpg")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    content = zipped("set/cat/é.jpg", "set\\dog\\b.jpg", "__MACOSX/set/._a.jpg", "set/.DS_Store", link)
    assert set(stored(save_uploads([("my.ZIP", content)], tmp_path / "up"))) == {"cat/é.jpg", "dog/b.jpg"}


def test_each_flat_zip_is_a_class(tmp_path):
    folder = save_uploads([("cat.zip", zipped("1.jpg")), ("dog.zip", zipped("1.jpg"))], tmp_path)
    assert list(open_collection(folder).classes) == ["cat", "dog"]


def test_equal_names_are_all_kept(tmp_path):
    files = [(name, io.BytesIO(bytes([i]))) for i, name in enumerate(["a.jpg", "a.jpg", "/a.jpg"])]
    assert stored(save_uploads(files, tmp_path)) == {"a.jpg": b"\0", "a (2).jpg": b"\1", "a (3).jpg": b"\2"}
    with pytest.raises(FieldmarksError, match="already holds"):
        save_uploads(files, tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.zip", zipped("../out.jpg"), "leads out"),
        ("a.zip", io.BytesIO(b"no zip"), "cannot be unpacked"),
        ("a.zip", zipped(*(f"{i}.jpg" for i in range(5))), "5 files"),
        ("a.zip", zipped("1.jpg", "2.jpg", "3.jpg"), "Unpacked"),
        ("a.jpg", io.BytesIO(bytes(300)), "Unpacked"),
    ],
)
def test_a_refused_upload_leaves_nothing(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(uploads, "MAX_FILES", 5)
    monkeypatch.setattr(uploads, "MAX_BYTES", 250)
    with pytest.raises(FieldmarksError, match=message):
        save_uploads([("good.jpg", io.BytesIO(b"x")), (name, content)], tmp_path / "up")
    assert not list(tmp_path.iterdir())
