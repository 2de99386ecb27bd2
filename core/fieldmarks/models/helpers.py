"""Pretrained models that help to judge the user's. They run on this machine."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fieldmarks.errors import FieldmarksError
from fieldmarks.storage.files import digest, stamp

OFF = "off"
_FILES = ["*.json", "model*.safetensors"]


class NoHelperError(FieldmarksError):
    """It is switched off, or can't be fetched or read."""


@dataclass(frozen=True)
class Helper:
    title: str
    variable: str  # names another hub model or a folder, or is `off`
    hub_name: str
    size: str

    @property
    def source(self) -> str:
        return os.environ.get(self.variable) or self.hub_name

    @property
    def is_off(self) -> bool:
        return self.source.lower() == OFF

    @property
    def download(self) -> str:
        return f"{self.source} ({self.size})" if self.source == self.hub_name else self.source

    @property
    def identity(self) -> str:
        """Changes when its answers may."""
        files = sorted(Path(self.source).expanduser().glob("model*.safetensors"))
        return digest(self.source, [stamp(file, anywhere=True) for file in files])

    def local_folder(self) -> Path | None:
        """Where it is, if it needs no download."""
        from huggingface_hub import try_to_load_from_cache

        if self.is_off:
            return None
        if (folder := Path(self.source).expanduser()).is_dir():
            return folder
        with suppress(ValueError):  # a path, not a hub name
            if isinstance(weights := try_to_load_from_cache(self.source, "model.safetensors"), str):
                return Path(weights).parent
        return None

    def fetched(self) -> Path:
        from huggingface_hub import snapshot_download

        if self.is_off:
            raise NoHelperError(f"The {self.title} is switched off by {self.variable}.")
        if folder := self.local_folder():
            return folder
        try:
            # The weights come last, as they are the sign that the rest is there.
            return [Path(snapshot_download(self.source, allow_patterns=files)) for files in _FILES][-1]
        except Exception as error:  # the hub's client and its HTTP library have errors of their own
            raise NoHelperError(
                f"The {self.title} {self.source} can't be fetched. Check the network, or copy it here and "
                f"name its folder in {self.variable}."
            ) from error

    def load(self, folder: Path, model_type: str, **options: Any) -> Any:
        from transformers import AutoModel, logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()
        try:
            model = AutoModel.from_pretrained(folder, trust_remote_code=False, use_kernels=False, **options)
        except (OSError, ValueError) as error:
            raise NoHelperError(f"{self.source} holds no {self.title}. Check {self.variable}.") from error
        if model.config.model_type != model_type:
            raise NoHelperError(f"{self.variable} must name a model like {self.hub_name}.")
        return model.float().eval().requires_grad_(False)


ENCODER = Helper("image-text encoder", "FIELDMARKS_ENCODER", "google/siglip2-base-patch16-224", "1.5 GB")
OBJECT_FINDER = Helper("object finder", "FIELDMARKS_OBJECT_FINDER", "facebook/dinov2-small", "90 MB")
