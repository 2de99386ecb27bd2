"""One image's backward pass, derived once and then replayed for any number of neurons."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from math import ceil

import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmarks.batches import batch_size
from fieldmarks.devices import exact_arithmetic, free_bytes, in_pieces
from fieldmarks.errors import FieldmarksError
from fieldmarks.relevance.buffers import recycling
from fieldmarks.relevance.layers import Conv, Rules, Visit
from fieldmarks.relevance.network import INPUT, Network, Neuron
from fieldmarks.relevance.packed import Packed
from fieldmarks.relevance.tiles import LANES
from fieldmarks.relevance.transfers import Route, Spread, SumChannels, Transfer, for_image

Maps = Tensor | Packed

RULES = {
    "epsilon-plus-flat": Rules(),
    "same-sign": Rules(same_sign_convolutions=True, same_sign_sums=True, spread_strides=True),
}
DENSE_CPU_BATCH = 8
PACKED_BYTES = 280e6  # for the largest layer's maps; about three such matrices exist at once
FEWEST_PACKED_MAPS = 16


class Explanation:
    """Relevance for one `[channels, height, width]` image and one output, starting from its logit.

    A batch of images is derived at once, and then taken apart by `each`.
    """

    @torch.no_grad()
    @exact_arithmetic()
    def __init__(self, network: Network, image: Tensor, target: int, rules: Rules) -> None:
        outputs = network.nodes[-1].shape[0]
        if not 0 <= target < outputs:
            raise FieldmarksError(f"The model has outputs 0 to {outputs - 1}, not {target}.")
        # After a norm, relevance is no longer proportional to the sum before it, and dividing by that spikes.
        rules = replace(rules, same_sign_sums=rules.same_sign_sums or network.has_unfolded_norms)
        self.network = network
        images = image.reshape(-1, *image.shape[-3:])
        values = network.trace(images.contiguous(memory_format=torch.channels_last))
        self.logits = values[-1].squeeze(0)
        self.routes: dict[int, list[Route]] = {}
        self.relevance = {
            len(values) - 1: values[-1] * (torch.arange(outputs, device=image.device) == target)
        }
        for number, node in reversed(list(enumerate(network.nodes))[1:]):
            if number in self.relevance:
                visit = Visit(
                    [values[source] for source in node.inputs], values[number], self.relevance[number], rules
                )
                self.routes[number] = node.layer.routes(visit)
                _send(self.relevance[number], self.routes[number], node.inputs, self.relevance, _dense_step)

    def each(self) -> list["Explanation"]:
        found = []
        for image, logits in enumerate(torch.atleast_2d(self.logits)):
            found.append(own := copy(self))
            own.logits = logits
            own.relevance = {number: values[image : image + 1] for number, values in self.relevance.items()}
            own.routes = {
                number: [(position, [for_image(one, image) for one in steps]) for position, steps in routes]
                for number, routes in self.routes.items()
            }
        return found

    @property
    def footprints(self) -> tuple[Tensor, Tensor]:
        """`rows @ coarse map @ columns.T` is the map in pixels.

        The flat rule is this separable box filter.
        """
        rows, columns = _box_filters(self.network)
        return rows.to(self.logits), columns.to(self.logits)

    def heatmap(self) -> Tensor:
        """The unconditioned `[height, width]` map."""
        return self.relevance[INPUT][0].sum(0)

    def neuron_relevance(self) -> Tensor:
        """The total relevance of each of `network.neurons`."""
        return torch.cat(
            [self.relevance[number][0].sum((1, 2)) for number in self.network.convolutions.values()]
        )

    @torch.no_grad()
    @exact_arithmetic()
    def coarse_maps(self, neurons: Sequence[Neuron], *, packed: bool | None = None) -> Tensor:
        """Signed `[neurons, h, w]` maps at the first layer's resolution; `footprints` brings them to pixels.

        `packed` overrules the choice between skipping zeros and dense convolutions.
        """
        end = self.network.stem or INPUT
        nodes = [self.network.locate(neuron) for neuron in neurons]
        result = self.logits.new_zeros(len(neurons), *self.network.nodes[end].shape[1:])
        if packed is None:
            packed = (
                len(neurons) >= FEWEST_PACKED_MAPS
                and self.logits.is_cpu
                and self.logits.dtype == torch.float32
            )
        # Deepest first: a batch then grows as it passes each neuron's layer.
        order = sorted(range(len(neurons)), key=lambda position: -nodes[position])

        def propagated(piece: slice) -> list[Tensor]:
            seeds = defaultdict(list)
            for position in order[piece]:
                seeds[nodes[position]].append(neurons[position][1])
            return [self._propagate(seeds, end, packed)]

        if order:
            with recycling(int(1.5 * PACKED_BYTES / 4)):
                (maps,) = in_pieces(propagated, len(order), self._batch_size(len(order), packed))
                result[_sent(torch.tensor(order), result)] = maps
        return result

    def maps(self, neurons: Sequence[Neuron]) -> Tensor:
        """Signed `[neurons, height, width]` maps."""
        rows, columns = self.footprints
        with exact_arithmetic():
            return rows @ self.coarse_maps(neurons) @ columns.T

    def _propagate(self, seeds: dict[int, list[int]], end: int, packed: bool) -> Tensor:
        step: Callable = _packed_step if packed else _dense_step
        arrived: dict[int, Maps] = {}
        started = 0
        for number in range(max(seeds), end - 1, -1):
            maps = arrived.pop(number, None)
            if isinstance(maps, Packed) and len(maps.terms) > 1 and len(self.routes.get(number, ())) > 1:
                maps = maps.summed()  # once here, not again down each branch
            if channels := seeds.get(number):
                seed = Packed.of_channels if packed else _dense_channels
                maps = _add(maps, seed(self.relevance[number], channels, started))
                started += len(channels)
            if maps is not None and number > end:
                _send(maps, self.routes[number], self.network.nodes[number].inputs, arrived, step)
        assert maps is not None
        return _dense(step(maps, SumChannels()))[:, 0]

    def _batch_size(self, maps: int, packed: bool) -> int:
        largest = max(relevance.nbytes for relevance in self.relevance.values())
        if packed:
            # Maps end at the stem as a sum over channels, so its own size doesn't count.
            inputs = [
                self.network.nodes[n].inputs[0]
                for n in self.routes
                if type(self.network.nodes[n].layer) is Conv
            ]
            live = max((int(self.relevance[source].count_nonzero()) for source in inputs), default=0)
            size = max(FEWEST_PACKED_MAPS, int(PACKED_BYTES / (4 * live + 1)))
        elif self.logits.device.type == "cpu":
            size = batch_size(DENSE_CPU_BATCH, self.network.nodes[INPUT].shape)
        else:
            size = max(1, free_bytes(self.logits.device) // (12 * largest))
        unit = LANES if packed else 1
        return unit * ceil(maps / ceil(maps / size) / unit)


def _box_filters(network: Network) -> tuple[Tensor, Tensor]:
    sizes = network.nodes[INPUT].shape[1:]
    if network.stem is None:
        return torch.eye(sizes[0]), torch.eye(sizes[1])
    conv = network.nodes[network.stem].layer
    assert isinstance(conv, Conv)
    matrices = []
    for size, kernel, *geometry in zip(sizes, conv.weight.shape[2:], *conv.geometry[:3], strict=True):
        covered = F.conv1d(torch.eye(size)[:, None], torch.ones(1, 1, kernel), None, *geometry)[:, 0]
        matrices.append(covered / covered.sum(0).clamp(min=1))
    return matrices[0], matrices[1]


def _send(maps: Maps, routes: list[Route], inputs: Sequence[int], arrived: dict, step: Callable) -> None:
    for position, transfers in routes:
        moved = maps
        for transfer in transfers:
            moved = step(moved, transfer)
        arrived[inputs[position]] = _add(arrived.get(inputs[position]), moved)


def _dense_step(maps: Tensor, transfer: Transfer) -> Tensor:
    return transfer(maps)


def _packed_step(maps: Maps, transfer: Transfer) -> Maps:
    if isinstance(maps, Tensor) and isinstance(transfer, Spread):
        maps = Packed.of(maps)
    return maps.through(transfer) if isinstance(maps, Packed) else transfer(maps)


def _dense(maps: Maps) -> Tensor:
    return maps.dense() if isinstance(maps, Packed) else maps


def _dense_channels(relevance: Tensor, channels: list[int], first: int) -> Tensor:
    keep = torch.zeros(first + len(channels), relevance.shape[1], dtype=relevance.dtype)
    keep[range(first, len(keep)), channels] = 1
    return relevance * _sent(keep, relevance)[:, :, None, None]


def _sent(values: Tensor, like: Tensor) -> Tensor:
    """From the host, without waiting for the GPU to finish. Indexing by a list would."""
    return values.to(like.device, non_blocking=like.is_cuda)


def _add(left: Maps | None, right: Maps) -> Maps:
    """The sum of two batches, of which the shorter lacks the maps that started later."""
    if left is None:
        return right
    if isinstance(left, Tensor) and isinstance(right, Tensor):
        if len(left) == len(right):
            return left + right
        shorter, longer = sorted((left, right), key=len)
        total = longer.clone()
        total[: len(shorter)] += shorter
        return total
    left, right = (Packed.of(maps) if isinstance(maps, Tensor) else maps for maps in (left, right))
    return left + right
