"""Where a study's photos and checkpoint are: paths as typed, uploads, and files that have moved."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import save_uploads
from fieldmarks.images.files import is_image
from fieldmarks.paths import home_folder
from fieldmarks.sharing import require_in_bounds
from fieldmarks.storage.files import digest, file_digest
from fieldmarks.study.catalogue import Catalogue
from fieldmarks.study.study import Study
from fieldmarks.tables import read_json

_SAVED_WEIGHTS = ("model.safetensors", "pytorch_model.bin")


def absolute(path: str | Path) -> Path:
    """A path as people type or paste it: with `~`, or in the quotes that file managers add."""
    return Path(os.path.expanduser(str(path).strip().strip("\"'"))).resolve()  # noqa: PTH111 (never raises)


def move_images(study: Study, path: str) -> None:
    """Say where the study's photos are now. Their maps are found again by their pixels."""
    images = absolute(path)
    study.catalogue = Catalogue.open(images)
    study.change(lambda record: replace(record, images=str(images)))


def move_weights(study: Study, path: str) -> None:
    weights = checkpoint_path(path)
    if weights_digest(weights) != study.record.model.weights_digest:
        raise FieldmarksError(f"{weights} holds other weights than this study's. Start a new study with it.")
    study.change(lambda record: replace(record, model=replace(record.model, weights=str(weights))))


def store_uploads(files: Iterable[tuple[str, BinaryIO]]) -> Path:
    """Keep uploaded files among the user's data. Returns the one file, or else the folder."""
    folder = save_uploads(files, home_folder() / "uploads" / os.urandom(6).hex() / "upload")
    first, *others = folder.iterdir()
    return first if first.is_file() and not others and not is_image(first.name) else folder


def checkpoint_path(path: str) -> Path:
    """A file, or a folder that the transformers library has saved."""
    weights = absolute(path)
    require_in_bounds(weights)
    if weights.name in _SAVED_WEIGHTS or weights.is_dir():
        folder = weights if weights.is_dir() else weights.parent
        if (config := folder / "config.json").is_file() and "model_type" in read_json(config):
            for file in _saved_files(folder):
                require_in_bounds(file)
            return folder
        weights = next((file for name in _SAVED_WEIGHTS if (file := weights / name).is_file()), weights)
        require_in_bounds(weights)
    if not weights.is_file():
        raise FieldmarksError(f"There is no checkpoint file {weights}. Check the path.")
    return weights


def weights_digest(weights: Path) -> str:
    if weights.is_dir():
        return digest([(file.name, file_digest(file)) for file in _saved_files(weights)])
    return file_digest(weights)


def _saved_files(folder: Path) -> list[Path]:
    patterns = ("config.json", "model*.safetensors*", "pytorch_model*.bin*")
    return sorted(file for pattern in patterns for file in folder.glob(pattern))
