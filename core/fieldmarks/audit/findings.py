"""What an audit reports."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from fieldmarks.arrays import Array
from fieldmarks.audit.cues import Cue
from fieldmarks.audit.effects import Effect
from fieldmarks.storage.files import digest

Kind = Literal["mark", "background", "whole-image", "source", "labels", "duplicates", "errors"]
Level = Literal["problem", "look"]
Box = tuple[float, float, float, float]  # x0, y0, x1, y1, as shares of what the model sees
KINDS: tuple[Kind, ...] = get_args(Kind)
EXPORTED_PHOTOS = 48
SHORTCUTS = KINDS[:4]
KIND_NAMES: dict[Kind, str] = {
    "mark": "Marks",
    "background": "Backgrounds",
    "whole-image": "Whole-image cues",
    "source": "Sources",
    "labels": "Wrong labels",
    "duplicates": "Duplicates",
    "errors": "Groups of mistakes",
}
NEXT_STEPS: dict[Kind, str] = {
    "mark": "Repair the model, or take the mark out of the listed photos and train again.",
    "background": "Repair the model, or add photos of this class in other surroundings.",
    "whole-image": "Repair the model, or process all classes' photos alike and train again.",
    "source": "Collect each class from the same sources, or convert all photos alike before training.",
    "labels": "Check the listed photos. Confirm the wrong labels, and any repair will correct them.",
    "duplicates": "Keep one photo of each pair. Until then, held-out accuracy can't be trusted.",
    "errors": "Add training photos like the listed ones.",
}


@dataclass(frozen=True)
class Concerned:
    """What a finding knows of one of its photos."""

    box: Box | None = None  # None for the whole photo
    likely_label: str | None = None
    copy_of: str | None = None
    taken_for: str | None = None
    size: tuple[int, int] | None = None  # width and height of the upright photo


@dataclass(frozen=True)
class Shot:
    jpeg: Array
    output: int | None  # None if a multi-label model finds nothing
    probability: float


@dataclass(frozen=True)
class Example:
    """One photo as it is, and after the intervention."""

    file: str
    before: Shot
    after: Shot


@dataclass(frozen=True, eq=False)
class Finding:
    id: str
    kind: Kind
    level: Level
    labels: list[str]  # the classes that it concerns, the most affected first
    text: str
    size: str
    photos: dict[str, Concerned] = field(repr=False)  # the clearest first
    weight: float  # from 0 to 1, to order those of one level
    reasons: list[str] = field(default_factory=list)  # to think the cue foreign to the class
    effect: Effect | None = None
    cue: Cue | None = field(default=None, repr=False)
    examples: list[Example] = field(default_factory=list, repr=False)
    regions: dict[str, Array] = field(default_factory=dict, repr=False)  # uint8, in some of its photos
    sameness: float = 0  # of a background's photos along their edges, from 0 to 1
    turned: list[str] = field(default_factory=list, repr=False)  # the class of each photo that it changed
    is_stamp: bool = False  # it has the same pixels in each photo, so its boxes are exact
    is_complete: bool = True  # whether all of the study's photos were searched for it

    @property
    def label(self) -> str | None:
        return (
            self.labels[0] if self.labels and (self.kind != "duplicates" or len(self.labels) == 1) else None
        )

    @property
    def files(self) -> list[str]:
        return list(self.photos)

    @property
    def shown_files(self) -> list[str]:
        """Those whose pictures go into an export."""
        return [*self.files[:EXPORTED_PHOTOS], *self.regions]

    @property
    def next_step(self) -> str:
        if self.kind == "mark" and self.level == "look" and self.effect and not self.effect.turns_some:
            return "It needs no repair now. Look again after you have retrained."
        return NEXT_STEPS[self.kind]

    @property
    def rank(self) -> tuple[bool, bool, float, str]:
        """The worst has the lowest."""
        return self.level != "problem", self.kind not in SHORTCUTS, -self.weight, self.id


@dataclass(frozen=True)
class Gap:
    """Something that was not tested."""

    kind: Kind | None  # None for all
    why: str
    labels: list[str] = field(default_factory=list)  # empty for all


def finding_id(kind: Kind, *what: object) -> str:
    return f"{kind}-{digest(*what)[:6]}"


def shared_files(these: list[str], those: list[str]) -> float:
    """Their Jaccard index."""
    return len({*these} & {*those}) / max(1, len({*these, *those}))
