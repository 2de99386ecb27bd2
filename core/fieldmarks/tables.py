"""Text files and tables as people save them, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import chardet

from fieldmarks.errors import FieldmarksError
from fieldmarks.file_names import spelled
from fieldmarks.sharing import require_in_bounds

MAX_TEXT_BYTES = 2 * 1024**3
MAX_ROWS = 5_000_000  # ImageNet has 1.3 million photos, and iNaturalist 2021 has 2.7 million
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SEPARATORS = "\t;,|"  # a tie goes to the first: names hold commas more often than tabs or semicolons


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_bytes(path: Path) -> bytes:
    require_in_bounds(path)
    try:
        if not path.is_file():
            raise FieldmarksError(f"There is no file {path}. Check the path.")
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise FieldmarksError(f"{path} is over the limit of {MAX_TEXT_BYTES // 1024**3} GB. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise FieldmarksError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: Path) -> str:
    content = read_bytes(path)
    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding=encoding or "no text").read()
    except (UnicodeError, LookupError) as error:
        raise FieldmarksError(
            f"{path} is not plain text. Save it with the UTF-8 encoding (in a spreadsheet: 'CSV UTF-8')."
        ) from error


def read_json(path: Path, *, object_hook: Callable[[dict], object] | None = None) -> Any:
    try:
        return json.loads(read_text(path), object_hook=object_hook)
    except (ValueError, RecursionError) as error:
        raise FieldmarksError(f"{path} is not valid JSON: {error}. Export or save it again.") from error


def read_table(path: Path) -> list[Row]:
    """The rows that hold anything, trimmed and padded to one width, without empty columns or # comments."""
    text = read_text(path)
    if text.count("\n") > MAX_ROWS:
        raise FieldmarksError(f"{path} is over the limit of {MAX_ROWS:,} rows. Split it.")
    try:
        reader = _reader(text, separator := max(_SEPARATORS, key=lambda one: _regular_rows(text, one)))
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise FieldmarksError(f"{path} is not a table: {error}. Look for an unclosed quote.") from error
    rows = [row for row in rows if any(row.cells) and not _is_remark(row.cells)]
    _refuse_stray_quotes(path, rows, separator)
    if _has_row_names(rows):
        rows[0].cells.insert(0, "")
    used = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell})
    if len(used) * len(rows) > 20 * len(text):
        raise FieldmarksError(f"{path} is not a table: its rows differ widely in length.")
    return [Row(line, [cells[i] if i < len(cells) else "" for i in used]) for line, cells in rows]


def find_column(header: list[str], names: Iterable[str]) -> int | None:
    """The column with the first of `names` (lower case, no spaces) as its heading, however that is typed."""
    headings = list(map(bare_heading, header))
    return next((headings.index(name) for name in names if name in headings), None)


def bare_heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).casefold()


def find_header(rows: list[Row], names: Collection[str]) -> int | None:
    """Position of the row with one of these headings, below any title rows."""
    return next((i for i, row in enumerate(rows[:10]) if find_column(row.cells, names) is not None), None)


def tidy_name(text: str) -> str:
    """A name with plain single spaces and composed accents, so that names which look alike are equal."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def whole_number(cell: str) -> int | None:
    """The value of a cell such as 7 or, as data frames and NumPy write it, 7.0 or 7.0e+00."""
    if re.fullmatch(r"\s*\d\.\d+[eE]\+?0?\d\s*", cell):
        return int(float(cell)) if float(cell).is_integer() else None
    return int(match[1]) if (match := re.fullmatch(r"\s*(\d{1,9})(?:[.,]0+)?\s*", cell)) else None


def write_csv(rows: Iterable[Mapping[str, object]]) -> str:
    """CSV with a header. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    out = io.StringIO()
    writer = csv.writer(out)
    if columns:
        writer.writerow(map(_as_text, columns))
        writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)
    return spelled(out.getvalue())


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and re.match(r"[\t\r]|\s*[=+\-@]", value) else value


def _reader(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _regular_rows(text: str, separator: str) -> int:
    """How many of the first rows this separator splits into the same number of cells."""
    widths = Counter(len(cells) for cells in islice(_reader(text[:50_000], separator), 200) if len(cells) > 1)
    return max(widths.values(), default=0)


def _refuse_stray_quotes(path: Path, rows: list[Row], separator: str) -> None:
    """A cell may hold line breaks, but not lines that are split as the table's rows are."""
    widths = Counter(len(row.cells) for row in rows)
    usual = max(widths, key=widths.__getitem__, default=1)
    for previous, row in zip([Row(0, []), *rows], rows, strict=False):
        inner = [line for cell in row.cells for line in cell.split("\n")[1:] if line.strip()]
        if inner and 2 * sum(line.count(separator) >= usual - 1 for line in inner) > len(inner):
            raise FieldmarksError(
                f"{path}, after line {previous.line}: a quote opens that swallows the next rows. "
                "Close or delete it."
            )


def _has_row_names(rows: list[Row]) -> bool:
    """R writes a number before each row, and by default no heading for those."""
    return (
        len(rows) > 1
        and all(len(row.cells) == len(rows[0].cells) + 1 > 2 and row.cells[0].isdigit() for row in rows[1:])
        and any(row.cells[-1] for row in rows[1:])
    )


def _is_remark(cells: list[str]) -> bool:
    return cells[0].startswith(("# ", "sep=")) and not any(cells[1:])
