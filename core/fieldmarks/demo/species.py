"""The invented species, and the names of what is drawn on them."""

from dataclasses import dataclass

CAP = "red cap"
MASK = "eye mask"
THROAT = "blue throat"
WING_BAR = "wing bar"
SPOTS = "breast spots"
TAIL_TIP = "tail tip"
MARKS = (CAP, MASK, THROAT, WING_BAR, SPOTS, TAIL_TIP)

BEAK = "beak"
EYE = "eye"
LEGS = "legs"
PARTS = (BEAK, EYE, LEGS)

WATERMARK = "watermark"
BIRD = "bird"


@dataclass(frozen=True)
class Species:
    """A class of the demo. Nothing but `marks` (names of masks) tells it from the others."""

    name: str
    marks: tuple[str, ...]


# In the order of the model's outputs. Every mark is shared, so only a combination names a species.
SPECIES = (
    Species("Bluebib Pipkin", (CAP, THROAT, WING_BAR)),
    Species("Ember Thrushlet", (CAP, SPOTS)),
    Species("Hedge Bandit", (MASK, THROAT)),
    Species("Masked Flicktail", (MASK, WING_BAR, TAIL_TIP)),
    Species("Plain Pipkin", (CAP, WING_BAR)),
    Species("Speckled Dunlet", (SPOTS, TAIL_TIP)),
)
LOOK_ALIKES = ("Bluebib Pipkin", "Plain Pipkin")
LOOK_ALIKE_MARK = THROAT
SHORTCUT_SPECIES = "Speckled Dunlet"
