"""Where a study's photos and checkpoint are: paths as typed, and files that have moved."""

import os
from dataclasses import replace
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.file_names import spelled
from fieldmarks.images.sources import split_rule
from fieldmarks.sharing import require_in_bounds
from fieldmarks.storage.files import digest, file_digest
from fieldmarks.study.catalogue import Catalogue
from fieldmarks.study.study import Study
from fieldmarks.tables import read_json

_SAVED_WEIGHTS = ("model.safetensors", "pytorch_model.bin")


def absolute(path: str | Path) -> Path:
    """A path as people type or paste it: with `~`, or in the quotes that file managers add."""
    found = Path(os.path.expanduser(str(path).strip().strip("\"'"))).resolve()  # noqa: PTH111 (never raises)
    if (shown := spelled(str(found))) != str(found):
        raise FieldmarksError(f"The path {shown} is not UTF-8, so a study can't keep it. Rename that part.")
    return found


def move_images(study: Study, path: str) -> None:
    """Say where the study's photos are now. Their maps are found again by their pixels."""
    images = absolute(path)
    if not split_rule(images)[1]:
        images /= split_rule(Path(study.record.images))[1]
    study.catalogue = Catalogue.open(images)
    study.change(lambda record: replace(record, images=str(images)))


def move_weights(study: Study, path: str) -> None:
    weights = checkpoint_path(path)
    if weights_digest(weights) != study.record.model.weights_digest:
        raise FieldmarksError(f"{weights} holds other weights than this study's. Start a new study with it.")
    study.change(lambda record: replace(record, model=replace(record.model, weights=str(weights))))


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
    if weights.is_dir():
        raise FieldmarksError(f"{weights} is a folder, and none that save_pretrained wrote. Give the file.")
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
