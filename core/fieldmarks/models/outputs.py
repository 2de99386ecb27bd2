"""The names of a model's outputs, and which output a class of images means."""

import difflib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import scipy  # its parts load on first use

from fieldmarks.errors import FieldmarksError


@dataclass(frozen=True)
class Outputs:
    names: list[str]
    # "folders" are the photos' classes in alphabetical order, and "classes" the same in another one.
    source: Literal["given", "model", "folders", "classes", "none"]
    synonyms: list[list[str]] | None = None
    multi_label: bool = False  # each output is a yes or no of its own, with a sigmoid in place of the softmax
    numbered: dict[str, int] = field(default_factory=dict)  # the outputs of classes that are only numbers

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Along the last axis."""
        return scipy.special.expit(logits) if self.multi_label else scipy.special.softmax(logits, axis=-1)

    def log_odds(self, logits: np.ndarray, target: int) -> np.ndarray:
        """Of one output. They keep their precision where the probability rounds to 1."""
        others = 0 if self.multi_label else scipy.special.logsumexp(np.delete(logits, target, -1), axis=-1)
        return logits[..., target] - others

    def predicted(self, logits: np.ndarray) -> list[int]:
        """What the model says of one photo: its likeliest output, or each whose probability passes a half."""
        order = np.argsort(-logits, kind="stable")
        return order[: (logits > 0).sum() if self.multi_label else 1].tolist()

    @classmethod
    def name(
        cls, count: int, *, given: Sequence[str] | None, published: "Outputs | None", folders: Sequence[str]
    ) -> "Outputs":
        """`published` is what the model's own config says, if it has one for this many outputs."""
        if given is not None:
            if len(given) != count:
                raise FieldmarksError(
                    f"There are {len(given)} class names, but the model has {count} outputs."
                )
            return cls(list(given), "given")
        if published is not None:
            return published
        if len(folders) == count:
            return cls(
                sorted(folders), "folders"
            )  # the order in which torchvision's ImageFolder numbers them
        return cls([f"output {number}" for number in range(count)], "none")

    def matches(self, label: str) -> list[int]:
        """The outputs that go by this name, whatever its case, separators or leading number."""
        if label in self._exact:
            return self._exact[label]
        if label in self.numbered:
            return [self.numbered[label]]
        return self._loose.get(_plain(label)) or self._loose.get(_plain(_unnumbered(label)), [])

    def find(self, target: str | int) -> int:
        """The output that the user named, by name or index."""
        found = self._exact.get(target, []) if isinstance(target, str) else []
        if not found and re.fullmatch(r"-?\d+", str(target)):
            if not 0 <= int(target) < len(self.names):
                raise FieldmarksError(f"The model has outputs 0 to {len(self.names) - 1}, not {target}.")
            return int(target)
        found = found or self.matches(str(target))
        if len(found) > 1:
            raise FieldmarksError(f"{target!r} names the outputs {found}. Give the index of one.")
        if not found:
            raise FieldmarksError(
                f"The model has no output {target!r}. {nearest_names(str(target), self.names)}"
            )
        return found[0]

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        exact = defaultdict(list)
        for number, name in enumerate(self.names):
            exact[name].append(number)
        return dict(exact)

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        loose = defaultdict(list)
        for number, name in enumerate(self.names):
            others = self.synonyms[number] if self.synonyms else []
            for form in {_plain(text) for text in (name, _unnumbered(name), *others)} - {""}:
                loose[form].append(number)
        return dict(loose)


def imagenet_outputs(count: int) -> Outputs | None:
    from timm.data import ImageNetInfo, infer_imagenet_subset

    if not (subset := infer_imagenet_subset({"num_classes": count})):
        return None
    info = ImageNetInfo(subset)
    synonyms = [
        [*info.index_to_description(n, True).split(":")[0].split(", "), info.index_to_label_name(n)]
        for n in range(count)
    ]
    return Outputs([names[0] for names in synonyms], "model", synonyms)


def find_class(name: str, classes: Sequence[str]) -> str:
    """The class of the images that the user means, whatever its case, separators or leading number."""
    found = Outputs(list(classes), "folders").matches(name)
    if len(found) > 1:
        raise FieldmarksError(
            f"{name!r} could be {' or '.join(classes[n] for n in found)}. Give the full name."
        )
    if not found:
        raise FieldmarksError(f"The images have no class {name!r}. {nearest_names(name, classes)}")
    return classes[found[0]]


def nearest_names(name: str, known: Sequence[str]) -> str:
    close = [known_name for known_name in known if _plain(name) in _plain(known_name)][:3]
    if close := close or difflib.get_close_matches(name, known, n=3):
        return f"Did you mean {' or '.join(close)}?"
    return f"There are: {', '.join(known[:8])}{', …' if len(known) > 8 else '.'}"


def readable(label: str) -> str:
    """`048.European_Goldfinch` as `European Goldfinch`."""
    return re.sub(r"^\d{3}\.(?=\D)", "", label).replace("_", " ")


def _unnumbered(name: str) -> str:
    return re.sub(r"^n?\d+[._\- ]+(?=\D)", "", name)


def _plain(name: str) -> str:
    return re.sub(r"[\s_\-'.]+", "", name).casefold()
