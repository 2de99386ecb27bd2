"""The Studies page's tiles."""

from fieldmarks.study.catalogue import Catalogue
from fieldmarks.study.study import Study
from fieldmarks.ui import thumbnails
from fieldmarks.ui.context import reader
from fieldmarks.ui.views.start import _tile


def test_a_tile_lists_no_photos_again_and_shows_none_that_the_server_may_not_read(
    small, monkeypatch, tmp_path
):
    first = _tile(Study.load(small.study.id, reader()))
    assert first.picture != thumbnails.BLANK and first.caption.startswith("16 photos")
    monkeypatch.delattr(Catalogue, "open")
    monkeypatch.delattr("fieldmarks.ui.views.start.load_study")
    assert _tile(Study.load(small.study.id, reader())) == first
    monkeypatch.setenv("FIELDMARKS_SERVING", "1")
    monkeypatch.setenv("FIELDMARKS_FOLDERS", str(tmp_path / "elsewhere"))
    assert _tile(Study.load(small.study.id, reader())).picture == thumbnails.BLANK
