import csv
import io

import pytest

from fieldmarks.errors import FieldmarksError
from fieldmarks.tables import read_table, write_csv


@pytest.mark.parametrize(
    "text",
    [
        'a,b\n"x, y",1\n',
        "a;b\r\nx, y;1\r\n;\r\n",
        "\ufeffa\tb\n\nx, y\t 1",
        "sep=;\na;b;;\nx, y;1;;\n",
        '# made by hand\n,a, b\r, "x, y",1',
    ],
)
def test_tables_read_alike_however_they_were_saved(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert [row.cells for row in read_table(tmp_path / "t.csv")] == [["a", "b"], ["x, y", "1"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["mésange", "Ø ±5 µm", "“Piñón” – 5 €"])
def test_the_encodings_that_excel_saves(tmp_path, encoding, name):
    (tmp_path / "t.csv").write_bytes(("plain,0\r\n" * 30_000 + f"{name},1").encode(encoding))
    assert read_table(tmp_path / "t.csv")[-1].cells == [name, "1"]


def test_a_workbook_and_too_many_rows_are_refused_with_the_fix(tmp_path, monkeypatch):
    (path := tmp_path / "t.csv").write_bytes(b"PK\x03\x04\x14\0\0\0" + bytes(range(256)))
    with pytest.raises(FieldmarksError, match="CSV UTF-8"):
        read_table(path)
    monkeypatch.setattr("fieldmarks.tables.MAX_ROWS", 2)
    path.write_text("a,1\nb,2\nc,3\n")
    with pytest.raises(FieldmarksError, match="limit of 2 rows"):
        read_table(path)


def test_formulas_stay_text_and_numbers_stay_numbers():
    text = write_csv([{"=name": "=1+1", "score": -0.5}, {"=name": 'a, "b"\nc', "extra": " @x"}])
    assert list(csv.reader(io.StringIO(text))) == [
        ["'=name", "score", "extra"],
        ["'=1+1", "-0.5", ""],
        ['a, "b"\nc', "", "' @x"],
    ]
