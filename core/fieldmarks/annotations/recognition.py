"""Recognising the format of an annotation file or folder."""

import os
from pathlib import Path, PurePosixPath

from fieldmarks.annotations.draft import OBJECT, Draft
from fieldmarks.annotations.formats import broden, coco, cub, cvat, label_studio, labelme, png_masks
from fieldmarks.annotations.images import Annotations, faults_in
from fieldmarks.errors import FieldmarksError
from fieldmarks.file_names import on_disk
from fieldmarks.images.files import list_files
from fieldmarks.images.sources import split_rule
from fieldmarks.sharing import require_in_bounds
from fieldmarks.tables import read_json

AS_OBJECT = f"{{{OBJECT}}}"
_DOCUMENTS = (".json", ".xml")
_KNOWN = (
    "Give a Label Studio, COCO or LabelMe JSON file, a CVAT XML file, a folder of such files or of PNG "
    "masks, or the folder of CUB or Broden (unpack a zip first)."
)


def read_annotations(path: Path) -> Annotations:
    """Read an export in any known format. Masks are not drawn until they are asked for.

    A path that ends in `/{object}` says that what is marked is the whole object.
    """
    require_in_bounds(path)
    path, rule = split_rule(path)
    if rule not in ("", AS_OBJECT):
        raise FieldmarksError(f"The path of annotations may end in {AS_OBJECT}, but not in {rule}.")
    if not os.path.exists(path):  # noqa: PTH110 (false for any path that cannot be looked up)
        raise FieldmarksError(f"There is no file or folder {path}. Check the path.")
    path = path.resolve()
    draft = Draft()
    if path.is_dir():
        format = _read_folder(path, draft)
    elif path.suffix.lower() in _DOCUMENTS:
        format = _read_documents(path.parent, [path.name], draft)
    elif path.name in ("part_locs.txt", "index.csv", "label.csv"):
        format = _read_data_set(path.parents[path.parent.name == "parts"], draft)
    else:
        format = None
    if format is None:
        raise FieldmarksError(f"{path} holds no annotations in a known format. {_KNOWN}")
    draft.mark_objects(all_features=bool(rule))
    return draft.finish(path, format)


def _read_folder(folder: Path, draft: Draft) -> str | None:
    if format := _read_data_set(folder, draft):
        return format
    files = list_files(folder, (*_DOCUMENTS, ".png", ".txt", ".csv"))
    for top in sorted({file.partition("/")[0] for file in files if "/" in file}):  # as an archive unpacks
        if format := _read_data_set(folder / top, draft):
            return format
    if format := _read_documents(folder, [f for f in files if f.lower().endswith(_DOCUMENTS)], draft):
        return format
    if any(file.lower().endswith(".png") for file in files):
        return png_masks.read(folder, files, draft)
    return None


def _read_data_set(folder: Path, draft: Draft) -> str | None:
    for reader in (cub, broden):
        if format := reader.recognise(folder):
            with faults_in(folder):
                reader.read(folder, draft)
            return format
    return None


def _read_documents(folder: Path, files: list[str], draft: Draft) -> str | None:
    """Read the JSON and XML files that hold annotations. They must share a format, but no image."""
    formats: dict[str, str] = {}
    owners: dict[str, str] = {}
    for file in files:
        known = len(draft.images)
        format = _read_document(folder, file, draft)
        if format is None:
            if not png_masks.NAMES_FILE.fullmatch(PurePosixPath(file).name):
                draft.skip("files in no known format", file)
            continue
        formats.setdefault(format, file)
        if len(formats) > 1:
            kinds = " and ".join(f"{first} is {kind}" for kind, first in formats.items())
            raise FieldmarksError(f"{folder} mixes formats: {kinds}. Give the one file that you mean.")
        for image in draft.images[known:]:
            if (owner := owners.setdefault(image.name, file)) != file:
                raise FieldmarksError(
                    f"In {folder}, both {owner} and {file} annotate {image.name}. Keep one, or give just one."
                )
    return next(iter(formats), None)


def _read_document(folder: Path, file: str, draft: Draft) -> str | None:
    path = on_disk(folder / file)
    data = cvat.parse(path) if path.suffix.lower() == ".xml" else read_json(path, object_hook=coco.compact)
    with faults_in(path):
        for reader in (cvat, coco, labelme, label_studio):
            if format := reader.recognise(data):
                draft.sources.append(path)
                # Image names start from the document's folder, which tells train/1.jpg from val/1.jpg.
                reader.read(data, path, file.removesuffix(PurePosixPath(file).name), draft)
                return format
    return None
