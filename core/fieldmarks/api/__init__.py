"""The Python API. The command line is written on it; both call the same workflow as the dashboard."""

from fieldmarks.annotations import read_annotations
from fieldmarks.api.audits import ModelAudit
from fieldmarks.api.bases import ConceptBases
from fieldmarks.api.concepts import ClassConcepts
from fieldmarks.api.maps import conditional_maps
from fieldmarks.api.repairs import Comparison
from fieldmarks.api.studies import OpenStudy, check_model, import_study, open_demo, open_study
from fieldmarks.basis.settings import BasisSettings
from fieldmarks.errors import FieldmarksError, UnsupportedModelError
from fieldmarks.models.helpers import NoHelperError
from fieldmarks.tasks.parallel import workers

__all__ = [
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
