"""Reading what `torch.save` wrote, with nothing imported or called that the file names.

PyTorch's own `weights_only` refuses pickle protocol 4 and most containers. Here each class or function in the
file is a stand-in that only takes notes, and tensors and plain values are made from those notes afterwards.
"""

import pickle
import warnings
from collections import OrderedDict
from types import SimpleNamespace
from typing import Any, BinaryIO

import torch

_SYSTEM_MODULES = ("os", "posix", "nt", "sys", "subprocess")
_SYSTEM_CALLS = ("eval", "exec", "__import__", "open")


class SystemCallError(Exception):
    """The file names something that no training script saves."""


class Attributes(dict):
    """Those of an object, such as a script's arguments."""


class StandIn:
    """For an object, or for the result of a call. What is left of it after `read_pickled` is a module."""

    name = ""
    dtype, dump_patches = (
        torch.uint8,
        False,
    )  # PyTorch asks an untyped storage, and a module's class, for these
    arguments: tuple
    entries: dict
    elements: list
    state: Any = None

    def __new__(cls, *arguments: Any, **_: Any) -> "StandIn":
        made = super().__new__(cls)
        made.arguments, made.entries, made.elements = arguments, {}, []
        return made

    def __call__(self, *_: Any) -> "StandIn":
        return StandIn()

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def append(self, element: Any) -> None:
        self.elements.append(element)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module in _SYSTEM_MODULES or (module in ("builtins", "__builtin__") and name in _SYSTEM_CALLS):
            raise SystemCallError(f"{module}.{name}")
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch" and isinstance(dtype := vars(torch).get(name), torch.dtype):
            return dtype
        return type("StandIn", (StandIn,), {"name": f"{module}.{name}"})


_INERT_PICKLE = SimpleNamespace(
    __name__=__name__, Unpickler=_Unpickler, load=lambda file, **options: _Unpickler(file, **options).load()
)


def read_pickled(file: BinaryIO) -> Any:
    """The caller has ruled out TorchScript and tar files, which PyTorch would read in other ways."""
    with warnings.catch_warnings(action="ignore"):  # that a module's source is not the stand-in's
        noted = torch.load(file, "cpu", _INERT_PICKLE, weights_only=False, mmap=False, errors="replace")
    return _resolved(noted, {})


def _resolved(value: Any, done: dict[int, Any]) -> Any:
    if not isinstance(value, StandIn | dict | list | tuple):
        return value
    if id(value) not in done:
        done[id(value)] = None  # for whatever refers back to it
        if isinstance(value, StandIn):
            done[id(value)] = _meaning(value, done)
        elif isinstance(value, dict):
            done[id(value)] = _entries(value, done)
        else:
            done[id(value)] = [_resolved(inner, done) for inner in value]
    return done[id(value)]


def _entries(entries: dict, done: dict[int, Any]) -> dict:
    return {key: _resolved(inner, done) for key, inner in entries.items()}


def _meaning(noted: StandIn, done: dict[int, Any]) -> Any:
    arguments, call = noted.arguments, noted.name.removeprefix("torch._utils.")
    if call in ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3"):
        storage, offset, size, stride = arguments[:4]
        dtype = arguments[6] if call.endswith("v3") else storage.dtype
        return torch.empty(0, dtype=dtype).set_(storage._untyped_storage).as_strided(size, stride, offset)
    if call in ("_rebuild_parameter", "_rebuild_parameter_with_state", "torch.nn.parameter.Parameter"):
        return _resolved(arguments[0], done)
    if call == "torch._tensor._rebuild_from_type_v2":  # a tensor with attributes, or of a subclass
        return _meaning(arguments[0](*arguments[2]), done)
    if call == "torch.Size":
        return _resolved(arguments[0], done)
    if isinstance(noted.state, dict) and "_modules" in noted.state:
        return noted
    if noted.entries or noted.elements:
        return _entries(noted.entries, done) or _resolved(noted.elements, done)
    return Attributes(_entries(noted.state, done)) if isinstance(noted.state, dict) else None
