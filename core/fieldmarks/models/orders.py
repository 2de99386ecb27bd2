"""The ways in which training scripts number classes, and which of them a model's answers bear out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import scipy  # its parts load on first use

from fieldmarks.images.collection import TableFacts
from fieldmarks.tables import whole_number

Order = dict[str, int]  # class → output
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Answer:
    """The model's likeliest output for a photo of these classes."""

    labels: list[str]
    output: int


def usual_orders(classes: Sequence[str], table: TableFacts | None) -> list[Order]:
    """For a model with one output for each class. The likeliest comes first.

    torchvision's ImageFolder sorts as text, so that 10 comes before 2. timm sorts numbers by value, and
    ignores case. A table's numbers are mostly the outputs themselves, and its columns are in their order.
    """
    as_text, by_value = sorted(classes), sorted(classes, key=_by_value)
    lists = [as_text, by_value]
    if table and are_numbers(classes):
        lists.reverse()
    if table and sorted(table.order) == as_text:
        lists.insert(0 if table.has_class_columns else len(lists), table.order)
    return distinct([{label: output for output, label in enumerate(one)} for one in lists])


def counted_orders(classes: Sequence[str], outputs: int) -> list[Order]:
    """Classes that are numbers, as the outputs counted from 0 and from 1."""
    orders = [{label: (whole_number(label) or 0) - first for label in classes} for first in (0, 1)]
    return [order for order in orders if set(order.values()) <= set(range(outputs))]


def are_numbers(classes: Sequence[str]) -> bool:
    return bool(classes) and all(whole_number(label) is not None for label in classes)


def distinct(orders: list[Order]) -> list[Order]:
    return [order for n, order in enumerate(orders) if order not in orders[:n]]


def hits(order: Order, answers: list[Answer]) -> list[bool]:
    return [any(order.get(label) == answer.output for label in answer.labels) for answer in answers]


def beats_chance(order: Order, answers: list[Answer], outputs: int) -> bool:
    return _is_unlikely(sum(hits(order, answers)), len(answers), 1 / outputs)


def beats(order: Order, rival: Order, answers: list[Answer]) -> bool:
    """By a sign test on the photos for which only one of the two is right."""
    pairs = zip(hits(order, answers), hits(rival, answers), strict=True)
    wins = [own for own, theirs in pairs if own != theirs]
    return _is_unlikely(sum(wins), len(wins), 0.5)


def borne_out(orders: list[Order], answers: list[Answer], outputs: int) -> Order | None:
    """The one that is right most often, if that is clearly more often than the first, and than by chance."""
    best = max(orders, key=lambda order: sum(hits(order, answers)))
    is_clear = beats_chance(best, answers, outputs) and (best == orders[0] or beats(best, orders[0], answers))
    return best if is_clear else None


def _is_unlikely(successes: int, trials: int, chance: float) -> bool:
    return bool(scipy.special.bdtrc(successes - 1, trials, chance) < SIGNIFICANCE)


def _by_value(label: str) -> list[str | int]:
    if (number := whole_number(label)) is not None:
        return ["", number, ""]
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", label.lower()))]
