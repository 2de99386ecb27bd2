"""Fitting a checkpoint's keys to a module's."""

import re
from collections import defaultdict
from collections.abc import Iterator

from torch import nn

from fieldmarks.errors import FieldmarksError
from fieldmarks.models.checkpoints import StateDict

_WRAPPERS = {"module", "model", "_orig_mod"}
_OF_A_LOSS = re.compile(r"(^|\.)(criterion|loss|loss_fn|loss_func)\.(pos_)?weight$")
_OLD_DENSENET = re.compile(r"(denselayer\d+\.(?:norm|relu|conv))\.([12]\.)")  # norm.1 is now norm1
_NUMBERED = re.compile(r"((?:[^\d.][^.]*\.)*)(\d+)(\..+)")
_AUXILIARY = re.compile(r"(^|\.)(AuxLogits|aux[12])\.")  # heads that only training uses


def load_weights(module: nn.Module, state: StateDict, *, architecture: str) -> None:
    """Load every key, resizing the head and the input channels to fit. Anything left over is an error."""
    names, unused, missing, misshapen = _match(module, state)
    state = {name: state[key] for key, name in names.items()}
    problems = [
        f"{what}: {', '.join(keys[:4])}{f' and {len(keys) - 4} more' if len(keys) > 4 else ''}"
        for what, keys in (
            ("keys that the model lacks", unused),
            ("missing keys", missing),
            ("other shapes", misshapen),
        )
        if keys
    ]
    if problems:
        raise FieldmarksError(f"The checkpoint doesn't fit {architecture}. It has {'; '.join(problems)}.")
    own = module.state_dict()
    for key, value in state.items():
        if value.shape != own[key].shape:
            owner, _, name = key.rpartition(".")
            setattr(module.get_submodule(owner), name, nn.Parameter(value.float()))
    module.load_state_dict(state, strict=False)


def fits(module: nn.Module, state: StateDict) -> bool:
    return not any(_match(module, state)[1:])


def module_keys(module: nn.Module, state: StateDict) -> dict[str, str]:
    """The module's key for each of the checkpoint's."""
    return _match(module, state)[0]


def _match(module: nn.Module, state: StateDict) -> tuple[dict[str, str], list[str], list[str], list[str]]:
    """`module_keys`, then the unused, the missing and the misshapen keys."""
    own = {key: value for key, value in module.state_dict().items() if _counts(key, module)}
    given = [key for key in state if _counts(key, module)]
    names = max([*_renamings(given, list(own)), *_by_position(given, module)], key=len)
    layers = [name for name, part in module.named_modules() if isinstance(part, nn.Conv2d | nn.Linear)]
    first, head = (layers[0], layers[-1]) if layers else ("", "")

    # A head that was replaced or wrapped, as in `fc.1.weight` or `classifier.0.weight`.
    unused, missing = (
        [key for key in given if key not in names],
        [key for key in own if key not in names.values()],
    )
    by_kind = {key.rpartition(".")[2]: key for key in unused}
    owners = {key.rpartition(".")[0] for key in unused}
    if missing and len(owners) == 1 and set(missing) == {f"{head}.{kind}" for kind in by_kind}:
        names |= {key: f"{head}.{kind}" for kind, key in by_kind.items()}
        unused, missing = [], []

    def agrees(key: str, name: str) -> bool:
        free_axis = 0 if name.rpartition(".")[0] == head else 1 if name == f"{first}.weight" else -1
        found, wanted = state[key].shape, own[name].shape
        return len(found) == len(wanted) and all(
            found[n] == wanted[n] or n == free_axis for n in range(len(found))
        )

    misshapen = [
        f"{key} is {tuple(state[key].shape)}, not {tuple(own[name].shape)}"
        for key, name in names.items()
        if not agrees(key, name)
    ]
    return names, unused, missing, misshapen


def _counts(key: str, module: nn.Module) -> bool:
    """Step counters, a loss's weights and Inception's auxiliary heads play no part in a prediction."""
    if auxiliary := _AUXILIARY.search(key):  # in a class of the user's own, aux1 may be anything
        return auxiliary[2] != "AuxLogits" and not any(
            hasattr(part, "inception3a") for part in module.modules()
        )
    return not (key.endswith("num_batches_tracked") or _OF_A_LOSS.search(key))


def _renamings(given: list[str], own: list[str]) -> Iterator[dict[str, str]]:
    """Ways to read checkpoint keys as the module's: as they are, unwrapped, or without a leading name."""
    known = set(own)
    yield {key: key for key in given if key in known}
    by_bare_name = {_unwrapped(key): key for key in own}
    bare = {key: _unwrapped(key) for key in given}
    for prefix in ["", *sorted({name.split(".")[0] + "." for name in bare.values()})]:
        # By the module's key, so that of two keys with one meaning the second stays unused.
        taken: dict[str, str] = {}
        for key, name in bare.items():
            if (name := name.removeprefix(prefix)) in by_bare_name:
                taken.setdefault(by_bare_name[name], key)
        yield {key: name for name, key in taken.items()}


def _by_position(given: list[str], module: nn.Module) -> Iterator[dict[str, str]]:
    """The same for a backbone that was kept as `Sequential(*model.children())`, which numbers its parts."""
    names = [name for name, _ in module.named_children()]
    # Without pooling among them, as in DenseNet, the forward pass has steps that such a backbone lacks.
    if not {"avgpool", "global_pool"} & set(names) or hasattr(module, "transform_input"):
        return
    known = set(module.state_dict())
    by_prefix: dict[str, dict[str, str]] = defaultdict(dict)
    for key in given:
        if (match := _NUMBERED.fullmatch(key)) and int(match[2]) < len(names):
            by_prefix[match[1]][key] = names[int(match[2])] + match[3]
    for renamed in by_prefix.values():
        yield {key: name for key, name in renamed.items() if name in known and _counts(name, module)}


def _unwrapped(key: str) -> str:
    key = _OLD_DENSENET.sub(r"\1\2", key)
    return ".".join(part for part in key.split(".") if part not in _WRAPPERS)
