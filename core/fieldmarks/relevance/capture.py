"""Record what a model does to an image, whatever Python it is written in."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from fieldmarks.devices import exact_arithmetic
from fieldmarks.errors import FieldmarksError, UnsupportedModelError
from fieldmarks.models.tape import named_tensors
from fieldmarks.relevance.layers import Layer, Reshape
from fieldmarks.relevance.network import Network, Node
from fieldmarks.relevance.operations import ATTENTION, OPERATIONS, READS_VALUES, Call, NoRuleError
from fieldmarks.relevance.simplify import needed_by, simplify, up_to_logits

# Two images, so that the batch axis can't be mistaken for an axis of length one.
PROBE_BATCH = 2
LOGIT_TOLERANCE = 1e-3


def prepare(module: nn.Module, image_shape: tuple[int, ...], output: str = "") -> Network:
    """The module as a float32 `Network` that gives logits for `[channels, height, width]` images.

    `output` names the class scores among what it returns. The module is left as it was.
    """
    parameter = next(module.parameters(), None)
    if parameter is None:
        raise UnsupportedModelError("The model has no weights.")
    generator = torch.Generator().manual_seed(0)
    probe, unseen = torch.randn(2, PROBE_BATCH, *image_shape, generator=generator).to(parameter)
    with evaluating(module), torch.no_grad(), exact_arithmetic():
        recorder = _record(module, probe, output)
        whole = Network(simplify(recorder.nodes)).float().to(memory_format=torch.channels_last)
        expected = named_tensors(module(unseen.clone()))[output].float().reshape(PROBE_BATCH, -1)
        change = float((whole(unseen.float()) - expected).abs().max() / expected.abs().max().clamp(min=1e-6))
    if not change <= max(LOGIT_TOLERANCE, 30 * torch.finfo(parameter.dtype).eps):
        raise UnsupportedModelError(
            "The model's recorded steps don't reproduce its output. It may give NaN, be random, "
            "run compiled code, or change a tensor through another view of it."
        )
    return Network(up_to_logits(whole.nodes), digest=recorder.digest.hexdigest()[:32])


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for part, training in modes:
            part.training = training


def _record(module: nn.Module, probe: Tensor, output: str) -> "_Recorder":
    if isinstance(module, torch.jit.ScriptModule):
        raise UnsupportedModelError("A TorchScript model hides its steps. Pass the plain nn.Module.")
    recorder = _Recorder(probe)
    with ExitStack() as hooks:
        for name, part in module.named_modules():
            hooks.enter_context(part.register_forward_pre_hook(recorder.entering(name)))
            hooks.enter_context(part.register_forward_hook(recorder.leaving))
        try:
            with recorder:
                returned = module(probe)
        except (RuntimeError, AssertionError, ValueError) as error:
            size = "×".join(map(str, probe.shape[1:]))
            raise FieldmarksError(f"The model can't take a {size} image: {error}") from error
    logits = named_tensors(returned)[output]
    recorder.refuse_if_needed(logits)
    if not recorder.follows(logits):
        raise UnsupportedModelError("The model's output doesn't come from PyTorch steps on the image.")
    classes = logits.numel() // PROBE_BATCH
    recorder.add(Reshape([classes]), [recorder.node_of(logits)], (classes,))
    return recorder


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _tensors(item)


class _Recorder(TorchFunctionMode):
    def __init__(self, probe: Tensor) -> None:
        super().__init__()
        self.nodes = [Node("image", Layer(), (), tuple(probe.shape[1:]))]
        self.digest = hashlib.sha256()
        self._origins = {id(probe): 0}
        self._kept = [probe]  # an id is only unique while its tensor lives
        self._modules: list[str] = [""]
        self._refused: dict[int, str] = {}  # node → its operation, which has no rule
        self._value_reads: dict[str, str] = {}

    def entering(self, name: str) -> Callable[..., None]:
        return lambda *_: self._modules.append(name)

    def leaving(self, *_: Any) -> None:
        self._modules.pop()

    def follows(self, value: Any) -> bool:
        return id(value) in self._origins

    def node_of(self, tensor: Tensor) -> int:
        return self._origins[id(tensor)]

    def add(self, layer: Layer, inputs: list[int], shape: tuple[int, ...]) -> int:
        self.nodes.append(Node(self._modules[-1], layer, tuple(inputs), tuple(shape)))
        return len(self.nodes) - 1

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        if not any(map(self.follows, _tensors([args, list(kwargs.values())]))):
            return result
        name = func.__name__.strip("_")
        if name == "get":
            name = func.__self__.__name__
        if name in READS_VALUES:
            self._value_reads.setdefault(name, self._modules[-1])
        outputs = list(_tensors(result))
        if outputs:
            self._remember([self._modules[-1], name, args, sorted(kwargs.items())])
        origins = [
            self._translate(name, Call(self, func, output, n), args, kwargs)
            for n, output in enumerate(outputs)
        ]
        self._origins.update(zip(map(id, outputs), origins, strict=True))
        self._kept += outputs
        return result

    def _remember(self, value: Any) -> None:
        if isinstance(value, tuple | list):
            for item in (len(value), *value):
                self._remember(item)
        elif isinstance(value, Tensor) and not self.follows(value):
            self._remember(tuple(value.shape))
            self.digest.update(value.detach().float().contiguous().cpu().numpy().data)
        elif not isinstance(value, torch.device):
            self.digest.update(f"{self._origins.get(id(value), value)!r},".encode())

    def _translate(self, name: str, call: Call, args: Any, kwargs: Any) -> int:
        try:
            if call.output.dim() == 1 and name == "getitem":
                raise NoRuleError("an index that drops the class axis")
            if name not in OPERATIONS or call.output.shape[:1] != (PROBE_BATCH,):
                raise NoRuleError(name)
            return OPERATIONS[name](call, *args, **kwargs)
        except NoRuleError as error:
            operation = str(error)
        except TypeError:
            operation = f"{name} with these arguments"
        # Go on, since the logits may not need it, and so that one message can name every such operation.
        inputs = [self.node_of(one) for one in _tensors([args, list(kwargs.values())]) if self.follows(one)]
        number = self.add(Layer(), inputs, call.output.shape[1:])
        self._refused[number] = operation
        return number

    def refuse_if_needed(self, logits: Tensor) -> None:
        refused = dict(self._value_reads)
        for number in sorted(needed_by(self.nodes, self._origins.get(id(logits), 0)) & self._refused.keys()):
            refused.setdefault(self._refused[number], self.nodes[number].name)
        refused = {operation: where or "the model's forward" for operation, where in refused.items()}
        if attention := ATTENTION & refused.keys():
            operation = min(attention)
            raise UnsupportedModelError(
                f"This model uses attention ({operation} in {refused[operation]}), as transformers do. "
                "Exact maps are for convolutional networks only."
            )
        if refused:
            listed = "; ".join(f"{operation} (in {where})" for operation, where in refused.items())
            raise UnsupportedModelError(f"There is no relevance rule for: {listed}.")
