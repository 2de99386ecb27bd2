"""From a model's name and checkpoint, or a module in memory, to a classifier."""

import copy
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import MethodType
from typing import Any

from torch import Tensor, nn

from fieldmarks.devices import choose_device
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Preprocessing
from fieldmarks.models.architectures import build, configured_preprocessing
from fieldmarks.models.checkpoints import read_checkpoint
from fieldmarks.models.classifier import Classifier
from fieldmarks.models.factories import run_factory
from fieldmarks.models.hugging_face import (
    config_statement,
    is_transformer,
    load_transformer,
    processor_preprocessing,
)
from fieldmarks.models.matching import fits, load_weights
from fieldmarks.models.recognition import fitting_architecture, is_about, recognise, stated_architecture
from fieldmarks.models.spec import SAVED_TRANSFORMER, ModelSpec, is_factory, is_hub_name
from fieldmarks.models.statements import Statement, statements


@dataclass(frozen=True)
class LoadedModule:
    module: nn.Module
    spec: ModelSpec  # with its architecture settled
    usual: Preprocessing | None  # the architecture's; None for a transformer that came without its processor
    stated: list[Statement] = field(default_factory=list)
    stated_architecture: str | None = None
    files: dict[str, str] = field(default_factory=dict)  # those that a factory read, with their stamps

    @property
    def stated_preprocessing(self) -> dict[str, Any]:
        return {name: value for one in self.stated[::-1] for name, value in one.preprocessing.items()}

    @property
    def is_saved_transformer(self) -> bool:
        """Whether it came whole from the transformers library, with no checkpoint file over it."""
        name = self.spec.architecture
        return name == SAVED_TRANSFORMER or (is_hub_name(name) and self.spec.weights is None)

    @property
    def problem_type(self) -> str | None:
        return next((one.problem_type for one in self.stated if one.problem_type), None)

    def preprocessing(self, given: dict[str, Any]) -> Preprocessing:
        """What the user gave, over what the checkpoint says, over what is usual for the architecture."""
        if self.usual is None and not {"mean", "std"} <= given.keys():
            raise FieldmarksError(
                "The model came without its image processor (preprocessor_config.json), so its "
                "input is unknown. "
                "Save the processor beside it, or give the size, fit, mean and std."
            )
        return with_model_channels(
            replace(self.usual or Preprocessing(), **self.stated_preprocessing | given), self.module
        )

    def classifier(self, preprocessing: Preprocessing, *, device: str, classes: int | None) -> Classifier:
        shape = (len(preprocessing.mean), *preprocessing.shape)
        _resize_input(self.module, preprocessing.shape)
        return Classifier(
            self.module, shape, device=choose_device(device), output=self.spec.output, classes=classes
        )

    def contradictions(self, preprocessing: Preprocessing) -> list[str]:
        """Where the model is opened otherwise than its checkpoint says."""
        stated = with_model_channels(replace(preprocessing, **self.stated_preprocessing), self.module)
        found = [
            f"its {name.replace('_', ' ')} is {getattr(stated, name)}, not {getattr(preprocessing, name)}"
            for name in self.stated_preprocessing
            if getattr(stated, name) != getattr(preprocessing, name)
        ]
        used, own = self.spec.architecture, self.stated_architecture
        if own and not is_factory(used) and _bare_name(own) != _bare_name(used):
            found.insert(0, f"it is {own}, not {used}")
        return found


def load_module(spec: ModelSpec, size: Any = None) -> LoadedModule:
    """`size` is the user's, which a checkpoint's position embedding may have been trained for."""
    if spec.weights is None:
        return _built(spec)
    weights = Path(spec.weights)
    if weights.is_dir():
        if spec.architecture not in ("", SAVED_TRANSFORMER) and not is_hub_name(spec.architecture):
            raise FieldmarksError(
                f"{weights} is a save_pretrained folder, which names its own model. Leave the model out."
            )
        return _described(load_transformer(spec.weights), replace(spec, architecture=SAVED_TRANSFORMER))
    state, saved_beside = read_checkpoint(weights)
    own, *beside = statements(weights, saved_beside)
    stated = [own, *(statement for statement in beside if is_about(statement, state))]
    loaded = _built(replace(spec, architecture=spec.architecture or recognise(weights.name, state, stated)))
    if (size := size or replace(loaded, stated=stated).stated_preprocessing.get("size")) and not fits(
        loaded.module, state
    ):
        _resize_input(loaded.module, Preprocessing(size).shape)
    try:
        load_weights(loaded.module, state, architecture=loaded.spec.architecture)
    except FieldmarksError as error:
        better = fitting_architecture(state)
        raise FieldmarksError(f"{error} Its keys fit {better}." if better else str(error)) from None
    named = next(filter(None, (stated_architecture(statement, state) for statement in stated)), None)
    return replace(loaded, stated=[*stated, *loaded.stated], stated_architecture=named)


def copied_module(module: nn.Module, spec: ModelSpec) -> LoadedModule:
    """Whatever its owner does to the module later, such as training it, leaves the copy as it is."""
    shared: dict[int, Any] = {}
    for value in (value for part in module.modules() for value in vars(part).values()):
        if (
            isinstance(value, Tensor) and not value.is_leaf
        ):  # as weight norm leaves; it can't be copied as it is
            shared[id(value)] = value.detach().clone()
        elif not isinstance(value, Tensor | dict | list | tuple | set | MethodType | partial):
            shared[id(value)] = value  # such as a logger or a data loader
    try:
        return _described(copy.deepcopy(module, shared), spec)
    except (TypeError, RuntimeError) as error:
        raise FieldmarksError(
            f"The module can't be copied ({error}). Open it as module:factory with a checkpoint."
        ) from error


def with_model_channels(preprocessing: Preprocessing, module: nn.Module) -> Preprocessing:
    """Grey input for a model whose first convolution takes one channel."""
    first = next((part for part in module.modules() if isinstance(part, nn.Conv2d)), None)
    if first is None or first.weight.shape[1] * first.groups != 1:
        return preprocessing
    mean, std = (sum(values) / len(values) for values in (preprocessing.mean, preprocessing.std))
    return replace(preprocessing, mean=(mean,), std=(std,))


def _built(spec: ModelSpec) -> LoadedModule:
    if is_factory(spec.architecture):
        module, files = run_factory(spec.architecture, spec.code_folder)
        return replace(_described(module, spec), files=files)
    if is_hub_name(spec.architecture):
        if Path(spec.architecture).exists():  # the library would load that in its place
            raise FieldmarksError(f"{spec.architecture} is a folder. Give it as the weights (--weights).")
        return _described(load_transformer(spec.architecture, pretrained=spec.weights is None), spec)
    module, usual = build(spec.architecture, pretrained=spec.weights is None)
    return LoadedModule(module, spec, usual)


def _described(module: nn.Module, spec: ModelSpec) -> LoadedModule:
    """With what the module's own config says."""
    if is_transformer(module):
        return LoadedModule(module, spec, processor_preprocessing(module), [config_statement(module)])
    return LoadedModule(module, spec, configured_preprocessing(module))


def _resize_input(module: Any, shape: tuple[int, int]) -> None:
    """timm's transformers are built for one size, and resample their position embedding for another."""
    own = getattr(getattr(module, "patch_embed", None), "img_size", None)
    if hasattr(module, "set_input_size") and own and tuple(own) != shape:
        module.set_input_size(img_size=shape)


def _bare_name(architecture: str) -> str:
    return architecture.rpartition("/")[2].partition(".")[0]
