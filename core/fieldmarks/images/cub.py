"""The index files of CUB-200-2011's layout."""

from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.tables import read_text


def read_records(path: Path, *kinds: type) -> list[tuple]:
    """Lines of space-separated values of these types. The last value may hold spaces."""
    records = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        values = line.strip().split(maxsplit=len(kinds) - 1)
        if not values:
            continue
        try:
            records.append(tuple([kind(value) for kind, value in zip(kinds, values, strict=True)]))
        except ValueError as error:
            raise FieldmarksError(
                f"{path}, line {number}: expected {len(kinds)} values separated by spaces, as in "
                f"CUB-200-2011, but found {line[:80]!r}."
            ) from error
    return records


def is_cub(folder: Path) -> bool:
    return (folder / "images.txt").is_file() and (folder / "image_class_labels.txt").is_file()


def read_index(folder: Path) -> dict[int, tuple[str, str | None]]:
    """Image number → (file under images/, split)."""
    path = folder / "train_test_split.txt"
    records = read_records(path, int, int) if path.is_file() else []
    splits = {number: "train" if is_training else "test" for number, is_training in records}
    return {n: (file, splits.get(n)) for n, file in read_records(folder / "images.txt", int, str)}
