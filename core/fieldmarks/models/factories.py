"""A model from the user's own code, as that code is on disk now."""

import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from typing import Any

import torch
from torch import nn

from fieldmarks.errors import FieldmarksError
from fieldmarks.paths import PACKAGE
from fieldmarks.storage.files import stamp

_INSTALLED = (str(PACKAGE), *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/")
_opened: ContextVar[set[str] | None] = ContextVar("opened", default=None)


def run_factory(name: str, code_folder: str | None) -> tuple[nn.Module, dict[str, str]]:
    """`module:factory`'s model, and a stamp of each of the user's files that went into it: code and data."""
    module_name, _, factory = name.partition(":")
    if code_folder and code_folder not in sys.path:
        sys.path.append(code_folder)
    listening = _opened.set(opened := set[str]())
    try:
        # Seeded, so that weights which the factory leaves random are the same in every process.
        with _imported_afresh(module_name), torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            module = getattr(importlib.import_module(module_name), factory)()
    except Exception as error:  # the user's code may raise anything
        raise FieldmarksError(f"{name} failed: {type(error).__name__}: {error}") from error
    finally:
        _opened.reset(listening)
    if not isinstance(module, nn.Module):
        raise FieldmarksError(f"{name} must return a torch.nn.Module, not {type(module).__name__}.")
    files = [Path(file) for file in sorted(opened) if _is_users(file)]
    return module, {str(file): stamp(file, anywhere=True) for file in files if file.is_file()}


@contextmanager
def _imported_afresh(module_name: str) -> Iterator[None]:
    """Python would reuse the user's modules as it first imported or compiled them."""
    importlib.invalidate_caches()
    own, found = {}, importlib.util.find_spec(module_name.partition(".")[0])
    place = found and next(iter(found.submodule_search_locations or [found.origin or ""]))
    if not (place and _is_users(place)):
        yield
        return
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        if file.startswith(str(Path(place).parent / name.partition(".")[0])) and _is_users(file):
            own[name] = sys.modules.pop(name)
    sys.meta_path.insert(0, _FromSource)
    try:
        yield
    finally:
        sys.meta_path.remove(_FromSource)
        sys.modules.update(own)


class _FromSource(SourceFileLoader):
    """Cached bytecode counts as current if the file has the same size and was saved in the same second."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        found = PathFinder.find_spec(name, path)
        if not (found and isinstance(found.loader, SourceFileLoader) and _is_users(found.loader.path)):
            return None
        found.loader = cls(name, found.loader.path)
        return found

    def get_code(self, fullname: str) -> Any:
        return self.source_to_code(self.get_data(self.path), self.path)


def _is_users(file: str) -> bool:
    return os.path.isabs(file) and not file.startswith(_INSTALLED + _SYSTEM) and "-packages" not in file  # noqa: PTH117


def _note_opened_file(event: str, arguments: tuple) -> None:
    if event == "open" and (opened := _opened.get()) is not None:
        path, _, flags = arguments
        if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
            opened.add(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100


sys.addaudithook(_note_opened_file)
