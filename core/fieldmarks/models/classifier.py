"""Any PyTorch module as an image classifier."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from fieldmarks.batches import batch_size
from fieldmarks.devices import exact_arithmetic, in_pieces
from fieldmarks.errors import FieldmarksError, UnsupportedModelError
from fieldmarks.models.layers import Layer, find_layers, middle_layer
from fieldmarks.models.neurons import neuron_layers
from fieldmarks.models.readout import find_readout
from fieldmarks.models.tape import IMAGES, Tape, record, tensor_bytes

# Two images, so that the batch axis can't be mistaken for an axis of length one.
PROBE_BATCH = 2
CPU_BATCH, GPU_BATCH = 8, 64
TOLERANCE = 1e-4  # of the largest score, between two runs of the same steps


class Classifier:
    """Logits and probabilities, the activations at a layer, and the head after it.

    Images are normalised float32 `[n, channels, height, width]` on `device`, in batches of any size.
    A model with one logit z gets the two outputs -z/2 and z/2, whose softmax is its sigmoid.
    """

    def __init__(
        self,
        module: nn.Module,
        image_shape: tuple[int, ...],
        *,
        device: torch.device | str = "cpu",
        output: str | None = None,
        classes: int | None = None,
    ) -> None:
        """It takes the module over, so give it a copy of one that is still in use.

        `output` names the class scores among several things that the module returns. Without it, the number
        of `classes` may tell.
        """
        self.device, self.image_shape = torch.device(device), image_shape
        self.module = module.eval().float().to(self.device)
        for weight in self.module.parameters():
            weight.detach_()
        self.batch = batch_size(CPU_BATCH if self.device.type == "cpu" else GPU_BATCH, image_shape)
        generator = torch.Generator().manual_seed(0)
        noise = torch.randn(2 * PROBE_BATCH + 1, *image_shape, generator=generator).to(self.device)
        self._probe, others = noise[:PROBE_BATCH], noise[PROBE_BATCH:]
        with exact_arithmetic(), torch.no_grad():
            returned = self._first_output()
            self._recorded = record(self.module, self.laid_out(others[:PROBE_BATCH]))
            self.readout = find_readout(returned, self._recorded, name=output, classes=classes)
            self._probe_scores = self.readout.scores(returned)
            self._tape = self._checked_tape(record(self.module, self.laid_out(others)))

    @property
    def outputs(self) -> int:
        return max(2, self.readout.count)

    @property
    def ends_in_sigmoids(self) -> bool:
        """Whether the model itself treats its outputs as independent labels."""
        return self.readout.squashing == "sigmoid" and self.readout.count > 1

    @property
    def steps_vary(self) -> bool:
        """Whether its steps can't be known beforehand: they depend on the image, or are compiled."""
        return self._tape is None

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that the logits depend on: weights, steps, and which output is read."""
        found = hashlib.sha256(repr((self.readout.squashing, self.image_shape)).encode())
        if self.readout.value is not None:
            found.update(self._recorded.digest(self.readout.value).encode())
        if self.steps_vary:  # other images may take steps that weren't recorded
            found.update(repr([self.readout.name, *map(_description, self.module.modules())]).encode())
            for tensor in filter(torch.is_tensor, self.module.state_dict().values()):
                found.update(tensor_bytes(tensor))
        return found.hexdigest()[:32]

    @torch.no_grad()
    def is_unchanged(self) -> bool:
        """False once something outside the module that it reads, such as a global, has changed."""
        with exact_arithmetic():
            scores = self.readout.scores(self.module(self.laid_out(self._probe)))
        return _close(scores, self._probe_scores)

    def logits(self, images: Tensor) -> Tensor:
        """`[n, outputs]`, before any softmax or sigmoid that the model ends with."""
        return self.in_batches(lambda batch: [self._logits(batch)], images)[0]

    def probabilities(self, images: Tensor, *, multi_label: bool = False) -> Tensor:
        logits = self.logits(images)
        return logits.sigmoid() if multi_label or self.ends_in_sigmoids else logits.softmax(1)

    @cached_property
    def layers(self) -> dict[str, Layer]:
        """In running order."""
        return {} if self.readout.value is None else find_layers(self._recorded, self.readout.value)

    @cached_property
    def middle(self) -> str:
        """The layer whose activations say what a region of an image looks like."""
        return middle_layer(_required(self.layers))

    @cached_property
    def neuron_layers(self) -> dict[str, Layer]:
        """Those whose channels are the neurons of one-pass maps."""
        return _required(
            {} if self.readout.value is None else neuron_layers(self._recorded, self.readout.value)
        )

    def neuron_tape(self, images: Tensor) -> tuple[Tape, int, list[Layer]]:
        """`tape_for` the images, and the neurons' layers on it."""
        names, (tape, logits) = list(self.neuron_layers), self.tape_for(images)
        layers = self.neuron_layers if tape is self._tape else neuron_layers(tape, logits)
        if list(layers) != names:
            raise UnsupportedModelError(
                "The model runs other layers for other images, so they share no neurons."
            )
        return tape, logits, list(layers.values())

    def extra_tokens(self, images: Tensor, layer: str) -> Tensor:
        """`[n, tokens, channels]`: the class token and its like, which `activations` leave out."""
        found = self.layers[layer]

        def run(batch: Tensor) -> list[Tensor]:
            return [
                self.tape_for(batch)[0].run({IMAGES: batch}, [found.value])[0][:, : found.grid.extra_tokens]
            ]

        return self.in_batches(run, images)[0]

    def side_values(self, images: Tensor, layer: str) -> list[Tensor]:
        """What joins the layer's path later, such as the scores of an ensemble's other members."""
        sides = self._sides(layer)
        return (
            self.in_batches(lambda batch: self._recorded.run({IMAGES: batch}, sides), images) if sides else []
        )

    @torch.no_grad()
    def has_head(self, layer: str) -> bool:
        """Whether the rest of the model answers to the layer's patches, and takes any values there.

        After a transformer's last attention only the class token counts, and GeM's root takes no value < 0.
        """
        found = self.layers[layer]
        if self.steps_vary or any(self._recorded.shapes[side][2:] for side in self._sides(layer)):
            return False
        tokens = self.extra_tokens(self._probe, layer) if found.grid.extra_tokens else None
        head = self.head(layer, tokens, self.side_values(self._probe, layer))
        patches = self.activations(self._probe, layer)
        negated = head(-1 - patches.abs())
        return bool(negated.isfinite().all()) and not negated.equal(head(1 + patches.abs()))

    def _sides(self, layer: str) -> list[int]:
        assert self.readout.value is not None
        later, sides = {self.layers[layer].value}, set[int]()
        for step in self._recorded.steps_for([self.readout.value]):
            if later.intersection(step.inputs):
                sides |= set(self._recorded.image_inputs(step)) - later
                later.update(step.outputs)
        return sorted(sides)

    def activations(self, images: Tensor, layer: str) -> Tensor:
        """`[n, channels, h, w]`. The later layers don't run."""
        return self.in_batches(lambda batch: self._through(batch, layer, to_the_end=False), images)[0]

    def logits_and_activations(self, images: Tensor, layer: str) -> tuple[Tensor, Tensor]:
        activations, logits = self.in_batches(
            lambda batch: self._through(batch, layer, to_the_end=True), images
        )
        return logits, activations

    def head(
        self, layer: str, extra_tokens: Tensor | None = None, side_values: Sequence[Tensor] = ()
    ) -> Callable[[Tensor], Tensor]:
        """Activations → logits, differentiably. An in-place step may overwrite its input.

        If the layer has `extra_tokens` or `side_values`, it needs these images', or one set for all.
        """
        tape, found, logits = self._tape, self.layers[layer], self.readout.value
        if tape is None or logits is None or len(sides := self._sides(layer)) != len(side_values):
            raise UnsupportedModelError(
                f"The model can't be cut at {layer}: what follows it depends on more than its activations."
            )

        def run(patches: Tensor) -> list[Tensor]:
            held = (value.expand(len(patches), -1).clone() for value in side_values)
            given = {found.value: found.grid.in_own_order(patches, extra_tokens)}
            return [self.finished(tape.run(given | dict(zip(sides, held, strict=True)), [logits])[0])]

        return lambda patches: self.at_any_size(run, patches)[0]

    @property
    def recording(self) -> tuple[Tape, int]:
        """The steps that it took on probe images, to which `layers` refer, and the value of the scores."""
        assert self.readout.value is not None
        return self._recorded, self.readout.value

    def tape_for(self, images: Tensor) -> tuple[Tape, int]:
        """The model's steps on this batch, and the value among them that `finished` makes logits of."""
        if self._tape is not None and self.readout.value is not None:
            return self._tape, self.readout.value
        tape = record(self.module, images.clone())
        scores = {self.readout.name: self._probe_scores[:1].expand(len(images), -1)}
        value = find_readout(scores, tape, name=self.readout.name, classes=None).value
        assert value is not None
        return tape, value

    def finished(self, scores: Tensor) -> Tensor:
        scores = scores.reshape(-1, self.readout.count).float()
        if not self.readout.holds_logits:
            scores = self.readout.unsquashed(scores)
        return torch.cat([-scores, scores], 1) / 2 if self.readout.count == 1 else scores

    def _logits(self, images: Tensor) -> Tensor:
        if self.readout.squashing and self.readout.holds_logits:  # a saturated softmax can't be undone
            tape, value = self.tape_for(images)
            return self.finished(tape.run({IMAGES: images}, [value])[0])
        return self.finished(self.readout.scores(self.module(images)))

    def _through(self, images: Tensor, layer: str, *, to_the_end: bool) -> list[Tensor]:
        tape, logits = self.tape_for(images)
        found = (self.layers if tape is self._tape else find_layers(tape, logits))[layer]
        activations, *scores = tape.run({IMAGES: images}, [found.value, logits][: 1 + to_the_end])
        return [found.grid.patches(activations).float(), *map(self.finished, scores)]

    def in_batches(self, run: Callable[[Tensor], list[Tensor]], images: Tensor) -> list[Tensor]:
        with torch.no_grad(), exact_arithmetic():
            return self.in_pieces(run, images, self.batch)

    def in_pieces(self, run: Callable[[Tensor], list[Tensor]], images: Tensor, size: int) -> list[Tensor]:
        return in_pieces(lambda piece: self.at_any_size(run, self.laid_out(images[piece])), len(images), size)

    def at_any_size(self, run: Callable[[Tensor], list[Tensor]], batch: Tensor) -> list[Tensor]:
        if len(batch) > 1 or self._takes_one_image:
            return run(batch)
        return [result[:1] for result in run(torch.cat([batch, batch]))]

    @cached_property
    def _takes_one_image(self) -> bool:
        """A model that calls `squeeze()` loses the axis of a batch of one."""
        return not self.steps_vary and all(step.name != "squeeze" for step in self._recorded.steps)

    def laid_out(self, images: Tensor) -> Tensor:
        return images.clone(memory_format=self._memory_format)  # the model may write into its input

    def _first_output(self) -> Any:
        """Channels last is the faster layout, but a model that calls `view` on its activations refuses it."""
        for self._memory_format in (torch.channels_last, torch.contiguous_format):
            try:
                for weight in self.module.parameters():
                    if weight.dim() == 4:
                        weight.data = weight.data.clone(memory_format=self._memory_format)
                return self.module(self.laid_out(self._probe))
            except Exception as error:  # the user's code may raise anything
                failure = error
        size = "×".join(map(str, self.image_shape))
        raise FieldmarksError(f"The model can't take a {size} image: {failure}") from failure

    def _checked_tape(self, longer: Tape) -> Tape | None:
        """The tape for any batch, if it gives what the module does for images that it wasn't recorded on."""
        if not self._probe_scores.isfinite().all():
            raise FieldmarksError("The model's outputs are not finite. Check its weights.")
        if self.readout.value is not None and (tape := self._recorded.for_any_batch(longer)):
            (scores,) = tape.run({IMAGES: self.laid_out(self._probe)}, [tape.returned[self.readout.name]])
            if _close(scores.reshape(PROBE_BATCH, -1).float(), self._probe_scores):
                return tape
        if not self.is_unchanged():
            raise FieldmarksError(
                "The model gives other outputs each time it runs. Look for dropout or noise that stays on "
                "in evaluation mode."
            )
        return None


def _required(layers: dict[str, Layer]) -> dict[str, Layer]:
    if not layers:
        raise UnsupportedModelError(
            "The model has no layer whose activations lie on a grid over the image, or it is compiled "
            "(TorchScript) and hides them. Pass the plain nn.Module."
        )
    return layers


def _close(found: Tensor, expected: Tensor) -> bool:
    return bool((found - expected).abs().max() <= TOLERANCE * expected.abs().max().clamp(min=1e-6))


def _description(module: nn.Module) -> object:
    """A module's own code and plain settings."""
    if isinstance(module, torch.jit.ScriptModule):
        return getattr(module, "code", "") if hasattr(module, "forward") else ""
    settings = {name: value for name, value in vars(module).items() if isinstance(value, int | float | str)}
    codes = [
        part.__code__
        for part in (*vars(type(module)).values(), *vars(module).values())
        if hasattr(part, "__code__")
    ]
    plain = [
        [constant for constant in code.co_consts if isinstance(constant, int | float | str)] for code in codes
    ]
    return type(module).__name__, settings, [(code.co_code, code.co_names) for code in codes], plain
