"""See the few visual concepts that an image classifier uses for each class."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fieldmarks.api import *  # noqa: F403

__all__ = [  # noqa: F405
    "BasisSettings",
    "ClassConcepts",
    "Comparison",
    "ConceptBases",
    "FieldmarksError",
    "ModelAudit",
    "NoHelperError",
    "OpenStudy",
    "UnsupportedModelError",
    "check_model",
    "conditional_maps",
    "import_study",
    "open_demo",
    "open_study",
    "read_annotations",
    "workers",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line starts at once.
    if name in __all__:
        return getattr(import_module("fieldmarks.api"), name)
    raise AttributeError(f"module 'fieldmarks' has no attribute {name!r}")
