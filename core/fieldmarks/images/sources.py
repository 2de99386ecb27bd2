"""A path to photos can end in a rule for their classes: `train/{class}.#`, or `train.csv/{species}`."""

import os
import re
from collections import Counter
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.images.files import is_image

NO_CLASSES = "*"
_USUAL_PATTERNS = ("{class}.#", "{class}_#", "{class}-#", "{class} (#)", "{class}#", "#_{class}", "{class}_*")
_WILDCARDS = {"{class}": "(.+)", "*": ".*", "?": ".", "#": r"(?<!\d)\d+"}
_MOST_WILDCARDS = 4  # each `*` multiplies the ways to match
_RUNNING_DIGITS = (4, 3, 5, 2)  # after the class's number, in names such as 0010001


def split_rule(source: Path) -> tuple[Path, str]:
    """The folder or table, and the rule after it, which is empty if there is none."""
    has_rule = source.name == NO_CLASSES or re.search(r"\{.+\}", source.name)
    return (source.parent, source.name) if has_rule and not os.path.lexists(source) else (source, "")


def classes_in_names(files: list[str], pattern: str) -> list[str | None]:
    """None for a file whose name doesn't fit the pattern."""
    if pattern == NO_CLASSES:
        return [None] * len(files)
    if pattern.count("{class}") != 1 or pattern.count("*") >= _MOST_WILDCARDS:
        raise FieldmarksError(
            f"{pattern} is no pattern for file names. It needs {{class}} once, as in {{class}}.# for "
            "cat.1.jpg. # is a number, ? a character, and * anything, at most three times."
        )
    parts = re.split(r"(\{class\}|[*?#])", _stem(pattern))
    expression = re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts))
    return [match[1] if (match := expression.fullmatch(_stem(file))) else None for file in files]


def likely_patterns(files: list[str]) -> list[str]:
    """Those that sort every file into classes of several photos, each in another way."""
    patterns, stems = list(_USUAL_PATTERNS), [_stem(file) for file in files]
    if all(stem.isdecimal() for stem in stems):
        # Plain ids run through all of their last digits. A number within a class starts again long before.
        running = (n for n in _RUNNING_DIGITS if all(stem[-n:] < "5" for stem in stems))
        patterns = ["{class}" + "?" * digits for digits in running]
    by_sizes: dict[tuple[int, ...], str] = {}
    for pattern in patterns:
        if None in classes_in_names(files[:: len(files) // 100 + 1], pattern):
            continue
        sizes = Counter(classes_in_names(files, pattern))
        if None not in sizes and 1 < len(sizes) <= len(files) / 3:
            by_sizes.setdefault(tuple(sizes.values()), pattern)
    return list(by_sizes.values())


def _stem(file: str) -> str:
    name = file.rpartition("/")[2]
    return name.rpartition(".")[0] if is_image(name) else name
