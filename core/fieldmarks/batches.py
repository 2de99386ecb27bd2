"""How many photos are worked on at once."""

from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")

USUAL_AREA = 448 * 448  # the largest input for which the usual batches were chosen


def batch_size(usual: int, shape: Sequence[int]) -> int:
    """Fewer of large inputs, so that a batch takes no more memory."""
    return max(1, min(usual, usual * USUAL_AREA // (shape[-2] * shape[-1])))


def batched(items: Sequence[Item], size: int) -> list[list[Item]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]
