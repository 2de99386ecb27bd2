"""The offline demo: drawn birds with exact masks, and two checkpoints of a small classifier of them.

Only `fieldmarks.demo.network` imports torch.
"""

from pathlib import Path

from fieldmarks.demo.dataset import MISFILED, write_demo, write_misfiled
from fieldmarks.demo.species import LOOK_ALIKE_MARK, LOOK_ALIKES, SHORTCUT_SPECIES, SPECIES

VERSION = 1  # raise it when a picture or the weights change, which starts a new study

# The model takes the whole picture, resized bilinearly.
INPUT_SIZE = 128
MEAN = (0.65, 0.67, 0.6)
STD = (0.2, 0.2, 0.2)

WEIGHTS = Path(__file__).parent / "weights" / "shortcut.safetensors"
RETRAINED_WEIGHTS = WEIGHTS.with_name("retrained.safetensors")

__all__ = [
    "INPUT_SIZE",
    "LOOK_ALIKES",
    "LOOK_ALIKE_MARK",
    "MEAN",
    "MISFILED",
    "RETRAINED_WEIGHTS",
    "SHORTCUT_SPECIES",
    "SPECIES",
    "STD",
    "VERSION",
    "WEIGHTS",
    "write_demo",
    "write_misfiled",
]
