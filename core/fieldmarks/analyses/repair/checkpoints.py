"""Handing over a repaired checkpoint."""

import io
import zipfile
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.sharing import require_in_bounds
from fieldmarks.study.study import Study


def require_free(path: Path) -> None:
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise FieldmarksError(f"{path} exists already, and is never overwritten. Give another name.")


def write_checkpoint(study: Study, path: Path) -> None:
    from fieldmarks.models.saving import copy_model

    require_free(path)
    copy_model(_checkpoint(study), path)


def download_name(study: Study) -> str:
    return "repaired.zip" if _checkpoint(study).is_dir() else "repaired.safetensors"


def checkpoint_bytes(study: Study) -> bytes:
    """A `save_pretrained` folder comes as a zip file."""
    if (saved := _checkpoint(study)).is_file():
        return saved.read_bytes()
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for file in sorted(saved.iterdir()):
            archive.write(file, f"repaired/{file.name}")
    return content.getvalue()


def _checkpoint(study: Study) -> Path:
    if study.record.origin is None:
        raise FieldmarksError("This model is not one of Fieldmarks' repairs.")
    path = Path(study.record.model.weights or study.record.origin.checkpoint)
    require_in_bounds(path)
    return path
