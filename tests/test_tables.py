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


def test_another_encoding_is_refused_with_the_fix(tmp_path):
    (tmp_path / "t.csv").write_bytes("mésange,1".encode("cp1252"))
    with pytest.raises(FieldmarksError, match="CSV UTF-8"):
        read_table(tmp_path / "t.csv")


def test_formulas_stay_text_and_numbers_stay_numbers():
    text = write_csv([{"=name": "=1+1", "score": -0.5}, {"=name": 'a, "b"\nc', "extra": " @x"}])
    assert list(csv.reader(io.StringIO(text))) == [
        ["'=name", "score", "extra"],
        ["'=1+1", "-0.5", ""],
        ['a, "b"\nc', "", "' @x"],
    ]
