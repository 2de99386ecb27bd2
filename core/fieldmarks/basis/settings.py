"""Settings and presets for learning a basis. Imports no torch, so forms and help texts stay quick."""

import math
from dataclasses import dataclass, fields, replace
from typing import Literal, get_args

from fieldmarks.errors import FieldmarksError

Kind = Literal["natural", "uibe", "uibe+ccl"]
KINDS: tuple[Kind, ...] = get_args(Kind)
DETECTION_IOU = 0.04  # Network Dissection's bar. It applies to counts and names, never to S1–S3.


@dataclass(frozen=True, kw_only=True)
class BasisSettings:
    """What decides a learned basis, apart from the activations and the model."""

    sparsity: float = 2.6  # λs
    max_activation: float = 2.8  # λma
    inactive: float = 4.8  # λic
    margin: float = 0.6  # λmm
    classifier: float = 1.0  # λcc; 0 gives plain UIBE
    coverage: float = 0.9  # τ: each of D detectors should fire on at least τ / D of the patches
    sharpening: float = 2.5  # γ
    learning_rate: float = 0.1  # about the largest angle, in radians, that a direction turns in one step
    batch_size: int = 64  # images
    max_epochs: int = 12
    seed: int = 0

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            whole = field.type is int
            if not isinstance(value, int if whole else int | float) or not 0 <= value < math.inf:
                wanted = "a whole number" if whole else "a number"
                raise FieldmarksError(f"The basis setting {field.name} is {value!r}; use {wanted} from 0 up.")
        for name in ("coverage", "learning_rate", "batch_size", "max_epochs"):
            if getattr(self, name) == 0:
                raise FieldmarksError(f"The basis setting {name} is 0; use a value above 0.")
        if self.sharpening <= 1:
            raise FieldmarksError(f"The basis setting sharpening is {self.sharpening}; use a value above 1.")

    @property
    def kind(self) -> Kind:
        return "uibe+ccl" if self.classifier else "uibe"

    def without_classifier_loss(self) -> "BasisSettings":
        """Plain UIBE with everything else the same."""
        return replace(self, classifier=0.0)


PRESETS = {
    "default": BasisSettings(),
    "paper-resnet": BasisSettings(classifier=0.25, max_epochs=300),
    "paper-vgg": BasisSettings(
        max_activation=6.7, inactive=5.0, margin=1.0, classifier=0.05, coverage=0.95, max_epochs=300
    ),
}
