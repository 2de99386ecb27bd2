"""What a checkpoint, or a config file beside it, says about its own model."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from fieldmarks.class_names import stated_names
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Preprocessing
from fieldmarks.sharing import is_in_bounds
from fieldmarks.tables import read_json, read_text

CONFIG_FILES = ("config.json", "args.yaml")  # timm's hub folders, and its training script's
# Where scripts keep their settings. A training run's own go before those of the weights that it started from.
_SECTIONS = (
    "args",
    "hyper_parameters",
    "hparams",
    "config",
    "cfg",
    "model_args",
    "data_config",
    "meta",
    "dataset_meta",
    "pretrained_cfg",
)
_ARCHITECTURE_KEYS = ("arch", "architecture", "model_name", "model", "backbone")
_SETTING_KEYS = {
    "size": ("img_size", "image_size", "input_size"),
    "mean": ("mean", "image_mean"),
    "std": ("std", "image_std"),
    "crop_fraction": ("crop_pct",),
    "fit": ("crop_mode",),
    "interpolation": ("interpolation",),
}


@dataclass(frozen=True)
class Statement:
    origin: str  # a file's name
    architectures: list[str] = field(default_factory=list)  # each name that might be one
    preprocessing: dict[str, Any] = field(default_factory=dict)
    class_names: list[str] = field(default_factory=list)
    problem_type: str | None = None  # in Hugging Face's words
    is_timms: bool = False


def config_files(weights: Path) -> list[Path]:
    if weights.is_dir():
        return sorted(weights.glob("*processor_config.json"))
    return [path for name in CONFIG_FILES if is_in_bounds(path := weights.with_name(name)) and path.is_file()]


def statements(weights: Path, saved_beside: dict[str, Any]) -> list[Statement]:
    """The checkpoint's own first."""
    contents = {weights.name: saved_beside}
    for path in config_files(weights):
        try:
            contents[path.name] = (
                read_json(path) if path.suffix == ".json" else yaml.safe_load(read_text(path))
            )
        except yaml.YAMLError as error:
            raise FieldmarksError(f"{path} is not valid YAML. Correct it, or move it away.") from error
    return [_statement(name, content) for name, content in contents.items() if isinstance(content, dict)]


def _statement(origin: str, content: dict[str, Any]) -> Statement:
    sections = list(_sections(content, depth=2))

    def values(*keys: str) -> list[Any]:
        return [_parsed(part[key]) for part in sections for key in keys if part.get(key) is not None]

    preprocessing = {}
    for setting, keys in _SETTING_KEYS.items():
        usable = (found for value in values(*keys) if (found := _setting(setting, value)) is not None)
        if (first := next(usable, None)) is not None:
            preprocessing[setting] = first
    if len(preprocessing.get("mean", ())) != len(preprocessing.get("std", ())):
        preprocessing = {name: value for name, value in preprocessing.items() if name not in ("mean", "std")}
    stated = (stated_names({key: _parsed(value) for key, value in part.items()}, origin) for part in sections)
    names: list[str] = next(filter(None, stated), [])
    kinds = [
        *values("problem_type"),
        *("multi_label_classification" for on in values("multi_label") if on is True),
    ]
    architectures = [name for name in values(*_ARCHITECTURE_KEYS) if isinstance(name, str)]
    is_timms = any("crop_pct" in part for part in sections)
    return Statement(origin, architectures, preprocessing, names, next(iter(kinds), None), is_timms)


def _sections(content: dict[str, Any], depth: int) -> Iterator[dict[str, Any]]:
    yield content
    for name in _SECTIONS if depth else ():
        if isinstance(section := _parsed(content.get(name)), dict):
            yield from _sections(section, depth - 1)


def _parsed(value: Any) -> Any:
    """Safetensors can hold only text, so lists and numbers are saved as JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(value) if isinstance(value, str) else value
    return value


def _setting(name: str, value: Any) -> Any:
    """As `Preprocessing` takes it. None if the key means something else here, such as a mean loss."""
    companions: dict[str, Any] = {}
    if name == "size" and isinstance(value, list | tuple):
        value = value[0] if len(value) == 1 else tuple(value[-2:])
    elif name == "fit":
        value = "squash" if value == "squash" else "crop"
    elif name == "crop_fraction" and isinstance(value, int | float):
        value = min(1.0, value)
    elif name in ("mean", "std") and isinstance(value, list | tuple):
        if all(isinstance(number, int | float) for number in value) and max(value, default=0) > 1:
            value = [number / 255 for number in value]
        companions = dict.fromkeys(("mean", "std"), (1,) * len(value))
    with suppress(FieldmarksError):
        return getattr(Preprocessing(**companions | {name: value}), name)
    return None
