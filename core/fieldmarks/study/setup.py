"""What the user asks to open."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fieldmarks.errors import FieldmarksError
from fieldmarks.models.spec import CHECKPOINT_SUFFIXES, IN_MEMORY, ModelSpec
from fieldmarks.study.locations import checkpoint_path, weights_digest


@dataclass(frozen=True)
class Setup:
    """Whatever is left out comes from the model or the checkpoint."""

    images: str = ""
    model: str | None = None
    weights: str | None = None
    preprocessing: dict[str, Any] = field(default_factory=dict)
    class_names: list[str] | None = None
    title: str | None = None
    code_folder: str | None = None
    dataset: str | None = None  # one of `DATASETS`, to download in place of `images`
    output: str | None = None  # which of the things that the model returns
    multi_label: bool | None = None

    def spec(self, *, in_memory: bool = False) -> ModelSpec:
        """Its architecture is empty if the checkpoint is to say."""
        spec = ModelSpec(self.model or "", None, None, self.code_folder, self.output, self.multi_label)
        if in_memory:
            return replace(spec, architecture=IN_MEMORY)
        if self.weights is None and self.model and Path(self.model, "config.json").expanduser().is_file():
            return replace(self, model=None, weights=self.model).spec()
        if self.weights is not None:
            weights = checkpoint_path(self.weights)
            return replace(spec, weights=str(weights), weights_digest=weights_digest(weights))
        if not self.model:
            raise FieldmarksError("Name a model, such as timm/resnet34.tv_in1k, or give a checkpoint.")
        if Path(self.model).suffix in CHECKPOINT_SUFFIXES:
            raise FieldmarksError(
                f"{self.model} looks like a checkpoint. Give it as the weights (--weights)."
            )
        return spec
