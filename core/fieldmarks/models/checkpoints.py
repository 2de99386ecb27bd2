"""Reading a checkpoint's tensors and plain values, without running any of its code."""

import pickle
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

from fieldmarks.errors import FieldmarksError

StateDict = dict[str, Tensor]

_USUAL_NAMES = ("state_dict", "model_state_dict", "model", "model_state", "net", "module", "weights")
_CONVERT = (
    "If you trust the file, convert it where its classes can be imported:\n"
    "    model = torch.load({name!r}, weights_only=False)\n"
    "    torch.save(model{inner}.state_dict(), 'weights.pt')"
)


class _Inert:
    """Stands in for each class or function that a checkpoint names, so that none of them runs."""

    state: Any = None

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _content(path: Path) -> Any:
    if path.suffix.lower() == ".onnx":
        raise FieldmarksError(
            f"{path.name} is an ONNX file, which has no gradients to explain. Give the PyTorch "
            "checkpoint that "
            "it was exported from."
        )
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    try:
        if not is_safetensors:
            return _load_tensors_only(path)
        with safe_open(path, "pt") as opened:
            tensors = {key: opened.get_tensor(key) for key in opened.keys()}  # noqa: SIM118 (no dict)
            return {**(opened.metadata() or {}), "state_dict": tensors}
    except pickle.UnpicklingError as error:
        raise FieldmarksError(
            f"{path.name} is not a checkpoint, or holds Python objects, which Fieldmarks never unpickles. "
            + _CONVERT.format(name=path.name, inner="")
        ) from error
    except FieldmarksError:
        raise
    except Exception as error:  # a damaged file fails in many ways
        raise FieldmarksError(
            f"{path.name} is damaged, or is not a safetensors or PyTorch checkpoint."
        ) from error


def read_checkpoint(path: Path) -> tuple[StateDict, dict[str, Any]]:
    """The state dict in a safetensors or PyTorch file, however it is nested, and what is saved beside it."""
    content = _content(path)
    found = dict(_state_dicts(content, ""))
    if found:
        largest = max(len(state) for state in found.values())
        full = [where for where, state in found.items() if len(state) >= 0.9 * largest]
        # The plain weights go before an averaged copy, and the usual names before others.
        best = min(full, key=lambda where: ("ema" in where.lower(), not where.endswith(_USUAL_NAMES)))
        return found[best], _plain(content, depth=4)
    inner = {
        "": content,
        **({f"[{key!r}]": value for key, value in content.items()} if isinstance(content, dict) else {}),
    }
    for where, value in inner.items():
        if isinstance(value, _Inert) and isinstance(value.state, dict) and "_modules" in value.state:
            raise FieldmarksError(
                f"{path.name} holds a whole pickled model, and loading that could run any code. "
                + _CONVERT.format(name=path.name, inner=where)
            )
    raise FieldmarksError(
        f"{path.name} holds no weights. Save them with torch.save(model.state_dict(), ...)."
    )


def _plain(value: Any, depth: int) -> Any:
    """With each object, such as a script's arguments, as the dictionary of its attributes."""
    value = value.state if isinstance(value, _Inert) else value
    if not isinstance(value, dict) or not depth:
        return value
    return {key: _plain(inner, depth - 1) for key, inner in value.items()}


def _load_tensors_only(path: Path) -> Any:
    named: list[str] = []
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                raise FieldmarksError(
                    f"{path.name} is a TorchScript program. Save its weights alone:\n"
                    f"    model = torch.jit.load({path.name!r})\n    "
                    "torch.save(model.state_dict(), 'weights.pt')"
                )
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    # Training scripts save their arguments and NumPy scores beside the weights.
    with torch.serialization.safe_globals([(type("Inert", (_Inert,), {}), name) for name in named]):
        return torch.load(path, map_location="cpu", weights_only=True)


def _state_dicts(content: Any, where: str) -> Iterator[tuple[str, StateDict]]:
    if not isinstance(content, dict) or where.count("/") > 4:
        return
    tensors = {
        key: value for key, value in content.items() if isinstance(key, str) and isinstance(value, Tensor)
    }
    if any(key.endswith("weight") for key in tensors):
        yield where, tensors
    for key, value in content.items():
        yield from _state_dicts(value, f"{where}/{key}")
