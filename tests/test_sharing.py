"""What a shared server may read."""

import pytest

from fieldmarks import FieldmarksError, read_annotations
from fieldmarks.analyses.photos import picture
from fieldmarks.sharing import SERVING, OutOfBoundsError
from support.small import FIRST, QUICK, SECOND, open_small


@pytest.fixture
def share(monkeypatch):
    def share(folder):
        for name, value in {
            SERVING: "1",
            "FIELDMARKS_PASSWORD": "secret",
            "FIELDMARKS_FOLDERS": str(folder),
        }.items():
            monkeypatch.setenv(name, value)

    return share


def test_paths_outside_are_refused_whether_or_not_they_exist(photos, share, tmp_path):
    (sibling := photos.with_name("photos-private")).mkdir()
    share(photos)
    for path in (sibling, tmp_path / "missing", photos / ".." / "photos-private"):
        for read in (open_small, read_annotations, lambda path: open_small(photos, weights=path)):
            with pytest.raises(OutOfBoundsError):
                read(path)
    with pytest.raises(OutOfBoundsError):
        open_small(photos, class_names=sibling / "names.txt")


def test_links_and_tables_do_not_lead_out(photos, share, tmp_path):
    private = (photos / SECOND).rename(tmp_path / "private")
    (photos / "Linked").symlink_to(private)
    (photos / FIRST / "link.jpg").symlink_to(private / "0.jpg")
    (table := photos / "list.csv").write_text(f"path,label\n{private}/1.jpg,a\n../private/2.jpg,a\n")
    assert picture(open_small(photos).study, f"{FIRST}/link.jpg")  # now it is in the store too
    share(photos)
    study = open_small(photos)
    assert study.labels == [FIRST]
    assert list(study.discover(FIRST, **QUICK).result.run.skipped) == [f"{FIRST}/link.jpg"]
    with pytest.raises(FieldmarksError, match="outside the folders"):
        picture(study.study, f"{FIRST}/link.jpg")
    with pytest.raises(FieldmarksError, match="outside the folders"):
        open_small(table).discover("a", **QUICK)
    with pytest.raises(FieldmarksError, match="no photo"):
        picture(study.study, "../private/0.jpg")
