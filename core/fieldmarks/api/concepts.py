"""A class's concepts, and the questions that can be asked of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fieldmarks.analyses import comparing, notes, scoring
from fieldmarks.analyses.concepts import GroupedRun, grouped_run
from fieldmarks.analyses.discovery import component_run, image_components
from fieldmarks.analyses.notes import ClassNotes
from fieldmarks.analyses.photo_match import PhotoMatch, match_photo, present_concepts, rival_selection
from fieldmarks.analyses.removal import Removal, removals
from fieldmarks.analyses.selection import Selection
from fieldmarks.analyses.shortcuts import Evidence, Shortcuts, affected_rows, shortcuts
from fieldmarks.analyses.suspects import suspects
from fieldmarks.analyses.words.names import concept_words
from fieldmarks.analyses.words.searching import FieldMarks, field_marks
from fieldmarks.api.current import current
from fieldmarks.audit.findings import Finding
from fieldmarks.concepts.clustering import Concept
from fieldmarks.concepts.recipe import grouping_for
from fieldmarks.errors import FieldmarksError
from fieldmarks.reports.arrays import describe, write_arrays
from fieldmarks.reports.html import render_report, report_parts
from fieldmarks.scores.matrix import Matrix
from fieldmarks.scores.protocol import Score
from fieldmarks.storage.files import write_atomically
from fieldmarks.study.annotations import require_annotations
from fieldmarks.study.notes import Verdict
from fieldmarks.study.photos import add_photo
from fieldmarks.study.study import NOT_EXPORTED, Study
from fieldmarks.study.words import expect_marks, phrases_in
from fieldmarks.words.naming import Suggestion


class ClassConcepts:
    """Concepts are numbered from 0, largest share of the relevance first. Calls take one or its number."""

    def __init__(self, study: Study, result: GroupedRun) -> None:
        self.study, self.result = study, result

    @property
    def _selection(self) -> Selection:
        return self.unchanged().run.selection

    def unchanged(self) -> GroupedRun:
        """`result`, unless an answer would now be about other concepts than these."""
        run = self.result.run
        if component_run.key(self.study, run.selection) != run.key:
            raise FieldmarksError(
                f"The photos of {run.selection.label}, or the model, have changed since these concepts were "
                "found. Call `discover` again."
            )
        return self.result

    def __repr__(self) -> str:
        label = self.result.run.selection.label
        return f"<ClassConcepts {label!r}: {len(self.concepts)} in {len(self.files)} photos>"

    @property
    def concepts(self) -> list[Concept]:
        return self.result.found.concepts

    @property
    def files(self) -> list[str]:
        return self.result.run.files

    @property
    def labels(self) -> np.ndarray:
        """`[files, components]`: each component's concept, or -1."""
        return self.result.found.labels

    @current
    def components(self, file: str) -> np.ndarray:
        """uint8 `[components, H, W]` for a photo of the study, each scaled to its own peak."""
        return image_components(self.study, self._selection, file).pixels

    def as_dict(self) -> dict[str, Any]:
        """The content of `concepts.json`."""
        return describe(self.study, self.result)

    @current
    def export(self, folder: str | Path) -> None:
        """Write `maps.npy` and `concepts.json`."""
        write_arrays(self.study, self.unchanged(), Path(folder))

    def score(self) -> Score:
        """How well the components cover the annotated features, by the paper's protocol."""
        return self._scores().score

    def matrix(self) -> Matrix:
        """Which concept sits on which annotated feature."""
        return self._scores().matrix(self.result.run, self.result.found)

    @current
    def compare_methods(self, *, cams: bool = True) -> dict[str, scoring.MethodScore]:
        """The components beside two controls, CRP if the model has rules and, with `cams`, CAM methods."""
        arguments = (self.study, self._selection, require_annotations(self.study))
        return scoring.compare_methods(*arguments, cams)

    @current
    def sweep(self) -> dict[str, dict[int, Score]]:
        """Scores by the number of `components`, and by the number of `neurons`."""
        return scoring.sweep(self.study, self._selection, require_annotations(self.study)).scores

    @current
    def shortcuts(self) -> list[Evidence]:
        """Every concept with its evidence and its finding in the audit, the likeliest shortcut first."""
        found = suspects(self.study, self.unchanged())
        return (found.ranked(self._evidence()) if found else self._evidence()).ranking

    @current
    def findings(self) -> list[Finding]:
        """The audit's findings on this class, also those that are no concept, such as a colour cast."""
        if (found := suspects(self.study, self.unchanged())) is None:
            raise FieldmarksError(NOT_EXPORTED)
        return found.findings

    @current
    def removal(self, concept: Concept | int) -> Removal:
        """Does it matter? What removing it does to the class, beside a control of equal area."""
        number = self._checked(concept)
        if self.study.is_exported:  # it holds the evidence, not the trials
            return self._evidence().of(number).removal
        return removals(self.study, self.unchanged(), [number])[0]

    @current
    def affected(self, concept: Concept | int) -> list[dict[str, object]]:
        """A row for each photo of the whole study that has the concept."""
        number = self._checked(concept)
        return affected_rows(self.study, self.unchanged(), number, self.notes().name(number))

    @current
    def contrast(self, other: "ClassConcepts") -> comparing.Contrast:
        """What tells this class (side 0) from another of the same study (side 1)."""
        if other.study.id != self.study.id:
            raise FieldmarksError(
                "Both classes must come from one study. To compare two models, use `changes`."
            )
        groupings = (self.result.grouping, other.result.grouping)
        return comparing.contrast(
            self.study, self._selection, ClassConcepts(self.study, other.result)._selection, *groupings
        )

    def changes(self, later: "ClassConcepts") -> comparing.Change:
        """The concepts that another model, on the same photos, has kept, lost and gained."""
        return comparing.concept_change(self.result, later.result)

    @current
    def explain(self, photo: str | Path) -> PhotoMatch:
        """A photo's components among these concepts. It is a file of the study, or the path of a new one."""
        return match_photo(self.study, self.unchanged(), self._file(photo))

    @current
    def present(self, photo: str | Path) -> dict[int, np.ndarray]:
        """The concepts that a photo has, each with a coarse uint8 map that passes 50 where it lies."""
        found = present_concepts(self.study, self.unchanged(), self._file(photo))
        return {concept: heat for concept, heat in found.items() if heat is not None}

    @current
    def explain_prediction(self, photo: str | Path) -> tuple[PhotoMatch, PhotoMatch]:
        """Why it was misclassified: `explain` for this class, and for the class that the model predicts."""
        file, own = self._file(photo), self.explain(photo)
        rival = rival_selection(self.study, self._selection, file, own.components.summary.predictions[0][0])
        return own, match_photo(self.study, grouped_run(self.study, rival, grouping_for(rival.recipe)), file)

    @current
    def suggest_names(self) -> list[Suggestion]:
        """For each concept. The encoder is fetched on first use; without it, this raises `NoHelperError`."""
        return concept_words(self.study, self._selection, self.result.grouping).suggestions

    @current
    def expect(self, marks: str | Sequence[str]) -> FieldMarks:
        """Which of these field marks the model uses, and what it uses instead. The study keeps the list."""
        if not (phrases := phrases_in(marks)):
            raise FieldmarksError("Give at least one field mark, such as “white wing bar”.")
        expect_marks(self.study, self._selection.label, phrases)
        return field_marks(self.study, self._selection, self.result.grouping, phrases)

    def notes(self) -> ClassNotes:
        return notes.class_notes(self.study, self.result)

    def note(
        self,
        concept: Concept | int,
        *,
        name: str | None = None,
        verdict: Verdict | None = None,
        text: str | None = None,
    ) -> None:
        """Name a concept, mark it `valid` or `spurious`, or write on it. What is left out stays as it was."""
        old = self.notes().by_concept.get(number := self._checked(concept))
        name, text = (
            (old.name if old else "") if name is None else name,
            (old.text if old else "") if text is None else text,
        )
        verdict = verdict or (old.verdict if old else None)
        notes.save_note(self.study, self.result, number, name=name, verdict=verdict, text=text, replaces=old)

    @current
    def report(self, path: str | Path) -> None:
        """Write one self-contained HTML file."""
        parts = report_parts(self.study, self._selection, self.result.grouping, self.study.record.annotations)
        write_atomically(Path(path), render_report(self.study, self.result, parts).encode())

    @current
    def _scores(self) -> scoring.ComponentScores:
        return scoring.score_components(self.study, self._selection, require_annotations(self.study))

    @current
    def _evidence(self) -> Shortcuts:
        return shortcuts(self.study, self._selection, self.result.grouping, self.study.record.annotations)

    def _checked(self, concept: Concept | int) -> int:
        if isinstance(concept, Concept) and concept in self.concepts:
            return self.concepts.index(concept)
        if concept not in range(len(self.concepts)):
            raise FieldmarksError(
                f"There is no concept {concept}; the class has {len(self.concepts)}, numbered from 0."
            )
        return int(concept)  # type: ignore[arg-type]

    def _file(self, photo: str | Path) -> str:
        if str(photo) in self.study.catalogue.labels:
            return str(photo)
        if not Path(photo).is_file():
            raise FieldmarksError(f"{photo} is neither a photo of the study nor a file.")
        return add_photo(self.study, Path(photo).read_bytes())
