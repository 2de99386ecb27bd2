"""Cues that can be put on any photo, each with a control that changes as much without the cue."""

import io
from dataclasses import dataclass
from typing import Annotated, Literal, Protocol

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from pydantic import Field

from fieldmarks.arrays import Array
from fieldmarks.audit import styles
from fieldmarks.audit.regions import anywhere, beside, filled, mask_at
from fieldmarks.audit.sources import FileFacts


class Photos(Protocol):
    def photo(self, file: str) -> Image.Image:
        """Whole."""

    def pixels(self, file: str) -> np.ndarray:
        """The model's view, uint8 `[height, width, 3]`."""

    def render(self, photo: Image.Image) -> np.ndarray: ...

    def object_mask(self, file: str) -> np.ndarray:
        """Bool, over the model's view."""


@dataclass(frozen=True)
class Mark:
    """Pieces of photos, pasted where they lay. The control pastes what lay next to each."""

    pieces: dict[str, Array]  # file → a small bool mask
    wanders: bool = False  # it is pasted anywhere
    kind: Literal["mark"] = "mark"

    def added(self, photos: Photos, file: str, turn: int, *, control: bool = False) -> np.ndarray:
        donor = list(self.pieces)[turn % len(self.pieces)]
        source, target = photos.pixels(donor), photos.pixels(file)
        mask = mask_at(self.pieces[donor], target.shape[:2])
        source = np.roll(source, beside(mask, turn), (0, 1)) if control else source
        move = anywhere(mask, turn) if self.wanders else (0, 0)
        return blended(np.roll(source, move, (0, 1)), target, np.roll(mask, move, (0, 1)))

    def removed(self, photos: Photos, file: str, turn: int, *, control: bool = False) -> np.ndarray:
        """From one of its own photos."""
        pixels = photos.pixels(file)
        mask = mask_at(self.pieces[file], pixels.shape[:2])
        return filled(
            pixels, np.roll(mask, [-step for step in beside(mask, turn)], (0, 1)) if control else mask
        )


@dataclass(frozen=True)
class Restyle:
    """The control changes the photo the opposite way."""

    style: str
    strength: float
    kind: Literal["restyle"] = "restyle"

    @property
    def can_be_undone(self) -> bool:
        return self.style not in ("blur", "compression")

    def added(self, photos: Photos, file: str, turn: int, *, control: bool = False) -> np.ndarray:
        style, strength = styles.STYLES[self.style], -self.strength if control else self.strength
        if style.of_the_file:
            return photos.render(style.change(photos.photo(file), strength))
        return np.asarray(style.change(Image.fromarray(photos.pixels(file)), strength))


@dataclass(frozen=True)
class Frame:
    """The control hides as much of the photo, by filling it from within."""

    donors: list[str]
    kind: Literal["frame"] = "frame"
    can_be_undone = True

    def added(self, photos: Photos, file: str, turn: int, *, control: bool = False) -> np.ndarray:
        source, target = photos.pixels(self.donors[turn % len(self.donors)]), photos.pixels(file)
        mask = styles.frame(source)[0]
        return filled(target, mask) if control else np.where(mask[..., None], source, target)


@dataclass(frozen=True)
class Resave:
    """A photo saved as the class's files are. The control saves it as other classes' are."""

    like: list[FileFacts]
    unlike: list[FileFacts]
    kind: Literal["resave"] = "resave"
    can_be_undone = False

    def added(self, photos: Photos, file: str, turn: int, *, control: bool = False) -> np.ndarray:
        models = self.unlike if control else self.like
        facts, photo = models[turn % len(models)], photos.photo(file)
        scale = min(1, max(photo.size) / max(facts.width, facts.height))  # enlarging it would add nothing
        photo = ImageOps.fit(photo, (max(1, round(facts.width * scale)), max(1, round(facts.height * scale))))
        photo = photo.convert("L").convert("RGB") if facts.is_grey else photo
        return photos.render(styles.compressed(photo, facts.quality) if facts.quality else photo)


@dataclass(frozen=True)
class Backdrop:
    """The surroundings of the class's photos behind another object. The control has other classes'."""

    donors: list[str]
    strangers: list[str]
    hidden: dict[str, Array]  # file → a small bool mask of marks, which are no part of the surroundings
    style: Restyle | Frame | Resave | None = (
        None  # the class's, which the control's surroundings then get too
    )
    kind: Literal["backdrop"] = "backdrop"
    can_be_undone = True  # by its control

    def added(self, photos: Photos, file: str, turn: int, *, control: bool = False) -> np.ndarray:
        donors = [one for one in self.strangers if one != file] if control else self.donors
        scene, hole = photos.pixels(donor := donors[turn % len(donors)]), photos.object_mask(donor)
        if control and self.style:
            scene = self.style.added(photos, donor, turn)
        if donor in self.hidden:
            hole = hole | mask_at(self.hidden[donor], hole.shape)
        return blended(photos.pixels(file), filled(scene, hole, widen=True), photos.object_mask(file))


Cue = Annotated[Mark | Backdrop | Restyle | Frame | Resave, Field(discriminator="kind")]


def blended(top: np.ndarray, bottom: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """With a soft rim, as a hard one would be a cue of its own."""
    soft = Image.fromarray(mask).convert("L").filter(ImageFilter.GaussianBlur(max(mask.shape) / 200))
    return np.asarray(Image.composite(Image.fromarray(top), Image.fromarray(bottom), soft))


def as_jpeg(pixels: np.ndarray, side: int = 256) -> np.ndarray:
    (picture := Image.fromarray(pixels)).thumbnail((side, side))
    picture.save(saved := io.BytesIO(), "JPEG", quality=88)
    return np.frombuffer(saved.getvalue(), np.uint8)
