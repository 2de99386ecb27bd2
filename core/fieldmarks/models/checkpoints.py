"""Reading a checkpoint's tensors and plain values, without running any of its code."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from safetensors import safe_open
from torch import Tensor

from fieldmarks.errors import FieldmarksError
from fieldmarks.models.containers import container_of, conversion, loading
from fieldmarks.models.unpickling import Attributes, StandIn, SystemCallError, read_pickled

StateDict = dict[str, Tensor]

_USUAL_NAMES = ("state_dict", "model_state_dict", "model", "model_state", "net", "module", "weights")
_DEEPEST = 4


def read_checkpoint(path: Path) -> tuple[StateDict, dict[str, Any]]:
    """The state dict in a safetensors or PyTorch file, however it is nested, and what is saved beside it."""
    content = _content(path)
    parts = dict(_parts(content, "", _DEEPEST))
    if found := {where: state for where, part in parts.items() if (state := _state_dict(part))}:
        largest = max(len(state) for state in found.values())
        full = [where for where, state in found.items() if len(state) >= 0.9 * largest]
        return found[min(full, key=_preference)], content
    modules = {where: part for where, part in parts.items() if isinstance(part, StandIn)}
    if any(module.name.startswith(("ultralytics.", "models.yolo.")) for module in modules.values()):
        raise FieldmarksError(
            f"{path.name} is an Ultralytics model, which only that library can build. If it is a classifier, "
            f"open it as module:factory with a function that returns YOLO({path.name!r}).model, and give "
            "mean 0,0,0, std 1,1,1 and crop fraction 1. Detectors are not supported."
        )
    if modules:
        advice = conversion(loading(path), f"model{min(modules, key=_preference)}.state_dict()")
        raise FieldmarksError(
            f"{path.name} holds a whole pickled model, and loading that could run any code. {advice}"
        )
    raise FieldmarksError(
        f"{path.name} holds no weights. Save them with torch.save(model.state_dict(), ...)."
    )


def _content(path: Path) -> Any:
    try:
        if container_of(path) == "torch":
            with path.open("rb") as file:
                return read_pickled(file)
        with safe_open(path, "pt") as opened:
            tensors = {key: opened.get_tensor(key) for key in opened.keys()}  # noqa: SIM118 (no dict)
            return {**(opened.metadata() or {}), "state_dict": tensors}
    except SystemCallError as error:
        raise FieldmarksError(
            f"{path.name} would call {error} when loaded. Fieldmarks never unpickles code, and no "
            "checkpoint needs this. Don't load the file elsewhere unless you know why it does."
        ) from error
    except (FieldmarksError, MemoryError, PermissionError):
        raise
    except Exception as error:  # a damaged file fails in many ways
        raise FieldmarksError(f"{path.name} is damaged or cut short. Copy or save it again.") from error


def _preference(where: str) -> tuple[bool, bool]:
    """The plain weights go before an averaged copy, and the usual names before others."""
    return "ema" in where.lower(), not where.rstrip("']").endswith(_USUAL_NAMES)


def _parts(content: Any, where: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Everything that is nested in it, with the Python expression that leads there."""
    yield where, content
    if isinstance(content, dict) and depth:
        for key, value in content.items():
            step = f".{key}" if isinstance(content, Attributes) else f"[{key!r}]"
            yield from _parts(value, where + step, depth - 1)


def _state_dict(part: Any) -> StateDict:
    entries = part.items() if isinstance(part, dict) else ()
    tensors = {key: value for key, value in entries if isinstance(key, str) and isinstance(value, Tensor)}
    return tensors if any(key.endswith("weight") for key in tensors) else {}
