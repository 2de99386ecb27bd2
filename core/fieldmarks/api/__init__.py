"""The Python API. The command line is written on it; both call the same workflow as the dashboard."""

from fieldmarks.annotations import read_annotations
from fieldmarks.api.bases import ConceptBases
from fieldmarks.api.concepts import ClassConcepts
from fieldmarks.api.maps import conditional_maps
from fieldmarks.api.studies import OpenStudy, check_model, import_study, open_demo, open_study
from fieldmarks.basis.settings import BasisSettings
from fieldmarks.errors import FieldmarksError, UnsupportedModelError
from fieldmarks.tasks.parallel import workers

__all__ = [
    "BasisSettings",
    "ClassConcepts",
    "ConceptBases",
    "FieldmarksError",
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
