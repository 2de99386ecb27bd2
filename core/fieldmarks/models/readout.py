"""Which of the things that a model returns are its class scores, and what has been done to them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from fieldmarks.devices import exact_arithmetic
from fieldmarks.errors import FieldmarksError, UnsupportedModelError
from fieldmarks.models.operations import COPIES, RESHAPES, SOFTMAXES, WEIGHTED
from fieldmarks.models.tape import Step, Tape, named_tensors, record

_USUAL_NAMES = ("logits", "logit", "class_logits", "cls_logits")
_TINY = 1e-30


@dataclass(frozen=True)
class Readout:
    name: str  # among `named_tensors`
    count: int
    squashing: Literal["softmax", "sigmoid"] | None  # what the model itself does to its logits
    value: int | None  # where a tape has the scores; None if it can't follow the model to them
    holds_logits: bool  # or else that value is probabilities, as when an ensemble averages them

    def scores(self, output: Any) -> Tensor:
        return named_tensors(output)[self.name].reshape(-1, self.count).float()

    def unsquashed(self, probabilities: Tensor) -> Tensor:
        logs = probabilities.clamp(min=_TINY).log()
        return logs - (1 - probabilities).clamp(min=1e-7).log() if self.squashing == "sigmoid" else logs


def find_readout(output: Any, tape: Tape, *, name: str | None, classes: int | None) -> Readout:
    """`output` and `tape` are of one batch size. `classes` settles between heads of different sizes."""
    batch = tape.shapes[0][0]
    tensors = {
        key: tensor
        for key, tensor in named_tensors(output).items()
        if tensor.is_floating_point()
        and tensor.shape[:1] == (batch,)
        and sum(size > 1 for size in tensor.shape[1:]) <= 1
    }
    if not tensors:
        raise UnsupportedModelError(
            "The model must return one score per class for each image. Detection and segmentation models "
            "are not supported."
        )
    counts = {key: tensor.numel() // batch for key, tensor in tensors.items()}
    names = _likeliest(counts, tape, classes) if name is None else [key for key in counts if key == name]
    if len(names) != 1:
        listed = " and ".join(f"{key or 'one tensor'} ({counts[key]} values)" for key in names or counts)
        problem = "Which are the class scores?" if name is None else f"It has no output {name!r}."
        raise FieldmarksError(
            f"The model returns {listed}. {problem} Name one with --output, `output=` or “Model output”."
        )
    (name,) = names
    return _readout(name, tensors[name].reshape(batch, -1).float(), tape)


@torch.no_grad()
@exact_arithmetic()
def scores_name(module: nn.Module, image: Tensor, name: str | None) -> str:
    """For a module that must stay as it is, and so can't become a `Classifier`."""
    images = torch.stack([image, image]).to(next(module.parameters(), image))
    return find_readout(module(images.clone()), record(module, images), name=name, classes=None).name


def _likeliest(counts: dict[str, int], tape: Tape, classes: int | None) -> list[str]:
    if usual := [name for name in counts if name.lower() in _USUAL_NAMES]:
        return usual[:1]
    # Logits and their softmax are one head. What a later head reads is an embedding.
    heads: dict[object, str] = {}
    for name in counts:
        last = [step for step in _steps_to_weights(tape, tape.returned.get(name)) if step.name in WEIGHTED]
        heads.setdefault(frozenset(last) or name, name)
    later = {key: set(tape.steps_for([tape.returned[name]])) for key, name in heads.items() if key != name}
    names = [
        name
        for key, name in heads.items()
        if not any(other != key and isinstance(key, frozenset) and key <= later[other] for other in later)
    ]
    return [name for name in names if counts[name] == classes] or names


def _steps_to_weights(tape: Tape, value: int | None) -> Iterator[Step]:
    """The steps behind a value, as far back as the last that have weights."""
    pending, seen = [value], set()
    while pending:
        if (step := tape.origins.get(pending.pop())) and step not in seen:  # type: ignore[arg-type]
            seen.add(step)
            yield step
            pending += [] if step.name in WEIGHTED else tape.image_inputs(step)


def _readout(name: str, scores: Tensor, tape: Tape) -> Readout:
    count, value = scores.shape[1], tape.returned.get(name)
    value = value if value in tape.from_images else None
    source = value
    while (step := tape.origins.get(source)) and step.inputs:  # type: ignore[arg-type]
        source = step.inputs[0]
        if torch.Size(tape.shapes[source]).numel() != scores.numel():
            break
        if step.name == "sigmoid" or step.name in SOFTMAXES:
            return Readout(name, count, "sigmoid" if step.name == "sigmoid" else "softmax", source, True)
        if step.name not in COPIES | RESHAPES | {"getitem"}:
            break
    if 0 <= scores.min() <= scores.max() <= 1:
        if count > 1 and (scores.sum(1) - 1).abs().max() < 1e-2 and _follows(tape, value, SOFTMAXES):
            return Readout(name, count, "softmax", value, False)
        if value is not None and _follows(tape, value, {"sigmoid", *SOFTMAXES}):
            return Readout(name, count, "sigmoid", value, False)
    return Readout(name, count, None, value, True)


def _follows(tape: Tape, value: int | None, operations: set[str]) -> bool:
    """Whether one of them comes after the last weights. It may, for all we know, in a compiled model."""
    return value is None or any(step.name in operations for step in _steps_to_weights(tape, value))
