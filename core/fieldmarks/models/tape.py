"""A record of the PyTorch calls that a model makes, which can be run again in part.

Nothing here knows what an operation means, so any model can be recorded.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

IMAGES = 0  # the number of the model's input among a tape's values
# After one of these, what the model does next, or a tensor's shape, may depend on the image.
_READS_VALUES = {"item", "bool", "int", "float", "index", "tolist", "numpy", "array", "equal", "allclose"}
_SHAPES_BY_VALUE = {"nonzero", "argwhere", "unique", "masked_select"}


@dataclass(frozen=True)
class _Value:
    number: int


@dataclass(frozen=True)
class _PerImage:
    """A size in an argument, such as that of `view`, which grows with the batch."""

    slope: int
    offset: int


@dataclass(frozen=True, eq=False)
class Step:
    function: Callable[..., Any]
    name: str  # of the operation, the same for its in-place twin
    module: str  # in whose `forward` it ran
    arguments: tuple[tuple, dict[str, Any]]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    in_place: bool
    autocast: tuple[str, torch.dtype] | None

    @property
    def weights(self) -> list[nn.Parameter]:
        found: list[nn.Parameter] = []
        _mapped(lambda leaf: found.append(leaf) if isinstance(leaf, nn.Parameter) else None, self.arguments)
        return found


# Runs a step in its place: it gets the step, and the arguments to call `step.function` with.
Runner = Callable[[Step, tuple, dict[str, Any]], Any]


@dataclass
class Tape:
    """Tensors are numbered as they arise. Those that the model holds, such as weights, stay in the steps."""

    steps: list[Step] = field(default_factory=list)
    shapes: list[tuple[int, ...]] = field(default_factory=list)  # by value, with the batch axis
    from_images: set[int] = field(default_factory=lambda: {IMAGES})
    returned: dict[str, int] = field(default_factory=dict)  # by the names of `named_tensors`
    reads_values: bool = False

    @cached_property
    def origins(self) -> dict[int, Step]:
        return {value: step for step in self.steps for value in step.outputs}

    def image_inputs(self, step: Step) -> list[int]:
        return [value for value in step.inputs if value in self.from_images]

    def steps_for(self, wanted: Iterable[int], *, given: Iterable[int] = (IMAGES,)) -> list[Step]:
        """The steps that lead from the given values to the wanted ones, in running order."""
        known = set(given)
        needed, found = set(wanted) - known, []
        first, last = max(known), max(needed, default=IMAGES)
        for step in reversed(self.steps):
            # Writing into a view changes the tensor behind it, whether or not the view is read again.
            writes = step.in_place and first < step.outputs[0] <= last
            if writes or needed.intersection(step.outputs):
                found.append(step)
                needed.update(set(step.inputs) - known)
        return found[::-1]

    def run(
        self, given: Mapping[int, Tensor], wanted: list[int], *, runner: Runner | None = None
    ) -> list[Tensor]:
        """The wanted values. A given one may be overwritten, as by an in-place activation."""
        values, batch = dict(given), len(next(iter(given.values())))
        steps = self.steps_for(wanted, given=given)
        last_use = {value: step for step in steps for value in (*step.outputs, *step.inputs)}

        def filled(leaf: Any) -> Any:
            if isinstance(leaf, _PerImage):
                return leaf.slope * batch + leaf.offset
            return values[leaf.number] if isinstance(leaf, _Value) else leaf

        for step in steps:
            args, kwargs = _mapped(filled, step.arguments)
            if step.in_place and step.inputs[0] in wanted:
                args = (args[0].clone(), *args[1:])
            with torch.autocast(*step.autocast) if step.autocast else nullcontext():
                result = runner(step, args, kwargs) if runner else step.function(*args, **kwargs)
            values.update(zip(step.outputs, _results(step.name, args, result), strict=True))
            for value in {*step.inputs, *step.outputs}:
                if last_use[value] is step and value not in wanted:
                    del values[value]
        return [values[value] for value in wanted]

    def for_any_batch(self, longer: "Tape") -> "Tape | None":
        """Given the tape of one more image. None if the model's steps depend on the images."""
        batch = self.shapes[IMAGES][0]

        def merged(own: Any, other: Any) -> Any:
            if type(own) is int and type(other) is int and own != other:
                return _PerImage(other - own, own - batch * (other - own))
            if own is other or (own.equal(other) if isinstance(own, Tensor) else own == other):
                return own
            raise ValueError

        if self.reads_values or [step.name for step in self.steps] != [step.name for step in longer.steps]:
            return None
        try:
            steps = [
                replace(own, arguments=_mapped(merged, own.arguments, other.arguments))
                for own, other in zip(self.steps, longer.steps, strict=True)
            ]
        except (ValueError, TypeError):
            return None
        return replace(self, steps=steps)

    def digest(self, wanted: int) -> str:
        """Of all that goes into a value: each operation, its settings and its weights."""
        found = hashlib.sha256()

        def add(leaf: Any) -> None:
            if isinstance(leaf, Tensor):
                found.update(tensor_bytes(leaf))
            elif isinstance(leaf, _Value | _PerImage | int | float | str | None):
                found.update(f"{leaf!r},".encode())

        for step in self.steps_for([wanted]):
            _mapped(add, (step.module, step.name, step.arguments, step.outputs))
        add(wanted)
        return found.hexdigest()


def record(module: nn.Module, images: Tensor) -> Tape:
    recorder = _Recorder(images)
    with ExitStack() as hooks:
        for name, part in module.named_modules():
            if not isinstance(part, torch.jit.ScriptModule):
                hooks.enter_context(part.register_forward_pre_hook(recorder.entering(name)))
                hooks.enter_context(part.register_forward_hook(recorder.leaving))
        with torch.no_grad(), recorder:
            output = module(images)
    returned = named_tensors(output).items()
    recorder.tape.returned = {
        name: recorder.numbers[one] for name, one in returned if one in recorder.numbers
    }
    return recorder.tape


def named_tensors(output: Any) -> dict[str, Tensor]:
    """What a model returned, by position, key or attribute. A lone tensor has the empty name."""
    if isinstance(output, Tensor):
        return {"": output}
    parts: Iterable[tuple[Any, Any]]
    if isinstance(output, Mapping):
        parts = output.items()
    elif isinstance(output, tuple | list):
        parts = zip(getattr(output, "_fields", range(len(output))), output, strict=True)
    else:
        parts = (
            (name, part) for name, part in getattr(output, "__dict__", {}).items() if torch.is_tensor(part)
        )
    return {
        f"{name}.{inner}".rstrip("."): tensor
        for name, part in parts
        for inner, tensor in named_tensors(part).items()
    }


def tensor_bytes(tensor: Tensor) -> bytes:
    values = (tensor.dequantize() if tensor.is_quantized else tensor).detach().cpu().float()
    return repr(tuple(tensor.shape)).encode() + values.numpy().tobytes()


def _mapped(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """The arguments with `function` applied to each leaf, and to its counterparts in `others`."""
    if isinstance(first, tuple | list):
        items = [_mapped(function, *leaves) for leaves in zip(first, *others, strict=True)]
        return items if isinstance(first, list) else tuple(items)
    if isinstance(first, dict):
        return dict(
            zip(first, _mapped(function, *(list(one.values()) for one in (first, *others))), strict=True)
        )
    if isinstance(first, slice):
        return slice(*_mapped(function, *((one.start, one.stop, one.step) for one in (first, *others))))
    return function(first, *others)


def _results(name: str, args: tuple, result: Any) -> Iterator[Tensor]:
    parts = [args[0]] if name == "setitem" else result if isinstance(result, tuple | list) else [result]
    return (part for part in parts if isinstance(part, Tensor))


class _Recorder(TorchFunctionMode):
    def __init__(self, images: Tensor) -> None:
        super().__init__()
        self.tape = Tape(shapes=[tuple(images.shape)])
        self.numbers = WeakIdKeyDictionary({images: IMAGES})
        self._modules = [""]

    def entering(self, name: str) -> Callable[..., None]:
        return lambda *_: self._modules.append(name)

    def leaving(self, *_: Any) -> None:
        self._modules.pop()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tape, kwargs, inputs = self.tape, kwargs or {}, []

        def referred(leaf: Any) -> Any:
            if not (isinstance(leaf, Tensor) and leaf in self.numbers):
                return leaf
            inputs.append(leaf)
            return _Value(self.numbers[leaf])

        arguments = _mapped(referred, (args, kwargs))
        sources = tuple(self.numbers[tensor] for tensor in inputs)
        versions = [tensor._version for tensor in inputs]
        result = func(*args, **kwargs)
        name = (func.__self__ if func.__name__ == "__get__" else func).__name__.strip("_")
        outputs = list(_results(name, args, result))
        if follows := not tape.from_images.isdisjoint(sources):
            masks = name == "getitem" and any(tensor.dtype == torch.bool for tensor in inputs[1:])
            tape.reads_values |= masks or name in _SHAPES_BY_VALUE or (name in _READS_VALUES and not outputs)
        if outputs:
            numbers = tuple(range(len(tape.shapes), len(tape.shapes) + len(outputs)))
            tape.shapes += [tuple(output.shape) for output in outputs]
            tape.from_images.update(numbers if follows else ())
            self.numbers.update(zip(outputs, numbers, strict=True))
            device = outputs[0].device.type
            casts = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
            autocast = (device, torch.get_autocast_dtype(device)) if casts else None
            in_place = versions != [tensor._version for tensor in inputs]
            tape.steps.append(
                Step(func, name, self._modules[-1], arguments, sources, numbers, in_place, autocast)
            )
        return result
