"""The names of a model's outputs, from a text, CSV or JSON file."""

import ast
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.tables import (
    find_column,
    find_header,
    read_json,
    read_table,
    read_text,
    tidy_name,
    whole_number,
)

_NAME_HEADINGS = ("classname", "labelname", "displayname", "name", "names", "species", "category")
_EITHER_HEADINGS = ("label", "labels", "class", "classes")  # over names in some files, over numbers in others
_INDEX_HEADINGS = (
    *("index", "idx", "classindex", "classidx", "classid", "labelid", "categoryid", "id", "number"),
    *("output", "target", "no", "nr"),
)
_COUNT_HEADINGS = ("photos", "images", "count", "samples", "support", "n")
_JSON_KEYS = (
    "id2label",
    "label2id",
    "class_to_idx",
    "idx_to_class",
    "label_names",
    "class_names",
    "classes",
    "CLASSES",
    "labels",
    "names",
)
_PAIRS = ([str, int], [int, str])
_NUMBERED_LINE = re.compile(r"(\d{1,9})(?:\s*[:,;]\s*|[.)]?\s+)(.+)")
_LINE_WITH_NUMBER = re.compile(r"(.+?)(?:\s*[:,;=]\s*|\s+)(\d{1,9})")
_WORDNET_ID = re.compile(r"n\d{8}[\s,]+")


Names = list[str] | dict[int, str]  # by number where the file gives numbers


def read_class_names(path: Path) -> list[str]:
    """The names in the order of the model's outputs. Numbering in the file may start at 0 or at 1."""
    return _in_order(read_names(path), path)


def class_names_in(data: object, origin: object) -> list[str]:
    """The same for a list or dictionary in any of the JSON forms. `origin` is for messages."""
    return _in_order(_tidied(_from_data(data, origin), origin), origin)


def stated_names(settings: dict, origin: object) -> list[str]:
    """Those under one of the usual keys among other settings. Empty if there are none."""
    found = next(
        (settings[key] for key in _JSON_KEYS if isinstance(settings.get(key), list | tuple | dict)), None
    )
    with suppress(FieldmarksError):
        return class_names_in(found, origin)
    return []


def read_names(path: Path) -> Names:
    if (suffix := path.suffix.lower()) == ".json":
        return _tidied(_from_data(read_json(path), path), path)
    return _tidied(_from_table(path) if suffix in (".csv", ".tsv") else _from_text(path), path)


def _in_order(names: Names, origin: object) -> list[str]:
    if isinstance(names, list):
        return names
    start = 0 if 0 in names else 1
    numbers = range(start, start + len(names))
    if gaps := [number for number in numbers if number not in names]:
        raise FieldmarksError(
            f"{origin} has no class number {gaps[0]}. Number the classes from 0 or 1, without gaps."
        )
    return [names[number] for number in numbers]


def _tidied(names: Names, origin: object) -> Names:
    if not names:
        raise FieldmarksError(f"{origin} holds no class names. Write one on each line.")
    if isinstance(names, list):
        return [tidy_name(name) for name in names]
    return {number: tidy_name(name) for number, name in names.items()}


def _from_text(path: Path) -> Names:
    if (text := read_text(path).strip()).startswith(("{", "[")):  # as Python prints a list or a dictionary
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            return _from_data(ast.literal_eval(text), path)
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith("# ")]
    first = lines[0].split("\t") if lines else []
    if (
        len(first) > 1
        and find_column(first, _NAME_HEADINGS + _INDEX_HEADINGS) is not None
        and not any(map(_is_number, first))
    ):
        return _from_table(path)  # as Excel saves “Unicode Text”
    numbered = [match for line in lines if (match := _NUMBERED_LINE.fullmatch(line))]
    # Names such as "20 km/h" start with a number too, but a numbered list has a 0 or a 1.
    if len(numbered) <= max(1, len(lines) / 2) or min(int(match[1]) for match in numbered) > 1:
        ended = [match for line in lines if (match := _LINE_WITH_NUMBER.fullmatch(line))]
        # In “grade 1” and “grade 2” the number is part of the name.
        if len({match[1] for match in ended}) == len(lines) and _is_numbering([match[2] for match in ended]):
            return _by_number(path, ((match[2], match[1]) for match in ended))
        return [_without_wordnet_id(line) for line in lines]
    if odd := [line for line in lines if not _NUMBERED_LINE.fullmatch(line)]:
        raise FieldmarksError(f"{path}: the line {odd[0]!r} has no number, unlike the rest. Correct it.")
    return _by_number(path, ((match[1], _without_wordnet_id(match[2])) for match in numbered))


def _without_wordnet_id(text: str) -> str:
    return text[match.end() :] if (match := _WORDNET_ID.match(text)) else text


def _from_table(path: Path) -> Names:
    rows = read_table(path)
    start = find_header(rows, _NAME_HEADINGS + _EITHER_HEADINGS + _INDEX_HEADINGS)
    if start is None and len(rows) == 1:
        return rows[0].cells
    header, body = ([], rows) if start is None else (rows[start].cells, rows[start + 1 :])
    body = [row for row in body if row.cells != header]
    if not body:
        return []
    columns = list(zip(*(row.cells for row in body), strict=True))
    numeric = [i for i, cells in enumerate(columns) if 2 * sum(map(_is_number, cells)) > len(cells)]
    wordy = [
        i for i, cells in enumerate(columns) if i not in numeric and not _WORDNET_ID.match(f"{cells[0]} ")
    ]
    name = find_column(header, _NAME_HEADINGS)
    if name is None:
        name = find_column([h if i in wordy else "" for i, h in enumerate(header)], _EITHER_HEADINGS)
    if name is None:
        if len(wordy) != 1 and (len(columns) > 1 or find_column(header, _INDEX_HEADINGS) is not None):
            raise FieldmarksError(f"{path}: it is unclear which column holds the names. Head it 'name'.")
        name = wordy[0] if wordy else 0
    numeric = [i for i in numeric if i != name]
    index = find_column(
        [h if i in numeric else "" for i, h in enumerate(header)], _INDEX_HEADINGS + _EITHER_HEADINGS
    )
    if index is None and numeric and (not header or not header[numeric[0]]):
        index = numeric[0]
    for column in numeric if index is None else ():
        numbers = [whole_number(cell) or 0 for cell in columns[column]]
        is_count = find_column([header[column]], _COUNT_HEADINGS) is not None
        if _is_numbering(columns[column]) and numbers != sorted(numbers) and not is_count:
            raise FieldmarksError(
                f"{path}: the column {header[column]!r} may number the outputs, in another order than the "
                "rows. If it does, head it 'index'; if not, delete it."
            )
    for line, cells in body:
        if not cells[name] or (index is not None and not _is_number(cells[index])):
            raise FieldmarksError(f"{path}, line {line}: a name or number is missing. Correct or delete it.")
    if index is None:
        return list(columns[name])
    return _by_number(path, zip(map(whole_number, columns[index]), columns[name], strict=True))


def _from_data(data: object, origin: object) -> Names:
    if isinstance(data, dict):
        data = next((data[key] for key in _JSON_KEYS if isinstance(data.get(key), list | tuple | dict)), data)
    if isinstance(data, list | tuple):
        if data and all(isinstance(pair, list | tuple) and [*map(type, pair)] in _PAIRS for pair in data):
            return _by_number(origin, (sorted(pair, key=lambda part: isinstance(part, str)) for pair in data))
        return [_json_name(origin, entry) for entry in data]
    if isinstance(data, dict) and all(type(value) is int for value in data.values()):
        return _by_number(origin, ((index, str(name)) for name, index in data.items()))
    if isinstance(data, dict) and all(_is_number(str(key)) for key in data):
        return _by_number(
            origin, ((whole_number(str(key)), _json_name(origin, entry)) for key, entry in data.items())
        )
    if isinstance(data, dict) and all(_is_number(str(value)) for value in data.values()):
        return _by_number(origin, ((whole_number(str(index)), str(name)) for name, index in data.items()))
    raise FieldmarksError(
        f'{origin} holds no class names. Use a list such as ["cat", "dog"], or {{"0": "cat", "1": "dog"}}.'
    )


def _json_name(origin: object, entry: object) -> str:
    name = entry[-1] if isinstance(entry, list | tuple) and entry else entry  # [WordNet id, name]
    if not isinstance(name, str | int) or not str(name).strip():
        raise FieldmarksError(f"{origin}: {str(entry)[:80]!r} is not a class name. Give each class a text.")
    return str(name)


def _is_number(text: str) -> bool:
    return whole_number(text) is not None


def _is_numbering(cells: Sequence[str]) -> bool:
    """Whether they are the numbers from 0 or 1 up, each once, in any order."""
    numbers = set(map(whole_number, cells))
    return len(cells) > 1 and any(numbers == set(range(start, start + len(cells))) for start in (0, 1))


def _by_number(origin: object, pairs: Iterable[Sequence]) -> dict[int, str]:
    names: dict[int, str] = {}
    for number, name in pairs:
        if (other := names.setdefault(int(number), name)) != name:
            raise FieldmarksError(
                f"{origin}: {other!r} and {name!r} both have the number {number}. Change one."
            )
    return names
