"""A layer's concept bases, and the questions that can be asked of them."""

from collections.abc import Iterable
from pathlib import Path

from fieldmarks.analyses.bases import exploring
from fieldmarks.analyses.bases.labelling import Labelling, can_label, label_bases
from fieldmarks.analyses.words.names import name_detectors
from fieldmarks.api.concepts import ClassConcepts
from fieldmarks.api.current import current
from fieldmarks.basis.settings import Kind
from fieldmarks.errors import FieldmarksError
from fieldmarks.storage.files import write_atomically
from fieldmarks.study.annotations import require_annotations
from fieldmarks.study.bases import Bases, BasisId, export_basis, find_bases, name_detector
from fieldmarks.study.study import Study
from fieldmarks.words.naming import Suggestion


class ConceptBases:
    """`kind` is `natural`, `uibe` or `uibe+ccl`; by default, the last of these that is there."""

    def __init__(self, study: Study, bases: Bases) -> None:
        self.study, self.bases = study, bases

    def __repr__(self) -> str:
        return f"<ConceptBases of {self.bases.layer}: {', '.join(self.bases.kinds)}>"

    @property
    @current
    def can_be_labelled(self) -> bool:
        """Whether at least two photos are annotated."""
        return can_label(self.study, self.study.record.annotations, self.bases.plan)

    @current
    def labelling(self) -> Labelling:
        """Each basis's labels, S1, S2 and S3, IoU matrix and counts per category."""
        return label_bases(self.study, self.bases.id, require_annotations(self.study))

    @current
    def detectors(self, kind: Kind | None = None) -> exploring.Detectors:
        """Each detector's top photos and regions, the dead ones, and the share of patches explained."""
        return exploring.detectors(self.study, self._id(kind))

    @current
    def effect(self, detector: int, kind: Kind | None = None) -> exploring.DetectorEffect:
        """The classes that it pushes up and down, predictions without it, and its pixel-level relevance."""
        return exploring.detector_effect(self.study, self._id(kind), detector)

    @current
    def explain(
        self, files: list[str], target: str | int, kind: Kind | None = None
    ) -> list[tuple[int, float]]:
        """The detectors that raise an output's logit in these photos of the study, and by how much."""
        output = self.study.record.outputs.find(target)
        return exploring.logit_detectors(self.study, self._id(kind), files, output).strongest(
            self.bases.detectors
        )

    @current
    def match(self, concepts: ClassConcepts, kind: Kind | None = None) -> list[list[tuple[int, float]]]:
        """For each concept, the five detectors that fire most in its places, with their soft IoU."""
        result = concepts.unchanged()
        overlap = exploring.concept_detectors(
            self.study, self._id(kind), result.run.selection, result.grouping
        )
        return [overlap.strongest(5, row) for row in range(len(concepts.concepts))]

    @current
    def suggest_names(self, detectors: Iterable[int], kind: Kind | None = None) -> dict[int, Suggestion]:
        return name_detectors(self.study, self._id(kind), [int(detector) for detector in detectors])

    def names(self, kind: Kind | None = None) -> dict[int, str]:
        return (find_bases(self.study, self.bases.id) or self.bases).names.get(self._id(kind).kind, {})

    def name(self, detector: int, name: str, kind: Kind | None = None) -> None:
        name_detector(self.study, self._id(kind), detector, name)

    def export(self, path: str | Path, kind: Kind | None = None) -> None:
        """Write one basis, with its names, as safetensors."""
        write_atomically(Path(path), export_basis(self.study, self._id(kind)))

    def _id(self, kind: Kind | None) -> BasisId:
        if kind is not None and kind not in self.bases.kinds:
            raise FieldmarksError(f"The kind must be {' or '.join(self.bases.kinds)}, not {kind!r}.")
        return BasisId(self.bases.id, kind or self.bases.kinds[-1])
