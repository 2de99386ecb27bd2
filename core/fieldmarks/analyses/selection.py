"""Which photos are explained, for which output, and how."""

from dataclasses import dataclass

from fieldmarks.analyses.classes import class_summary
from fieldmarks.analyses.map_kinds import first_recipe
from fieldmarks.concepts.recipe import Recipe, recipe_name
from fieldmarks.errors import FieldmarksError
from fieldmarks.study.catalogue import SPLIT_NAMES
from fieldmarks.study.notes import saved_notes
from fieldmarks.study.photos import photos_state
from fieldmarks.study.study import NOT_EXPORTED, Study
from fieldmarks.tasks.analysis import analysis

FIRST_SAMPLE = 30


@dataclass(frozen=True)
class Selection:
    label: str
    target: int
    limit: int | None = None
    recipe: Recipe = Recipe()  # noqa: RUF009 (frozen)
    only: str | None = None  # one photo, in place of the class's
    split: str | None = None

    def files(self, study: Study) -> list[str]:
        if self.only:
            return [self.only]
        files = study.catalogue.classes.get(self.label) or class_summary(study, self.label).files
        return study.catalogue.in_split(files, self.split)[: self.limit]

    def state(self, study: Study) -> object:
        return self, photos_state(study, self.files(study))


def select(
    study: Study,
    name: str,
    *,
    target: str | int | None,
    limit: int | None,
    recipe: Recipe,
    split: str | None = None,
) -> Selection:
    if limit is not None and limit < 1:
        raise FieldmarksError(f"The limit must be at least 1, not {limit}.")
    output, split = (
        None if target is None else study.record.outputs.find(target),
        study.catalogue.find_split(split),
    )
    summary = class_summary(study, name, split=split, needs_target=output is None)
    if split and not summary.files:
        raise FieldmarksError(f"{summary.label} has no {SPLIT_NAMES[split]} photos.")
    if output is None and summary.target is None:
        unsettled = f"The model finds none of its classes in {summary.label}. Choose the output to explain."
        raise FieldmarksError(NOT_EXPORTED if study.is_exported else unsettled)
    if output is None:
        assert summary.target is not None
        output = summary.target.output
    limit = limit if limit and limit < len(summary.files) else None
    return Selection(summary.label, output, limit, recipe, split=split)


@analysis(maker="nobody", reads=lambda study: study.record.images)
def last_selection(study: Study, label: str) -> Selection | None:
    """How the class was last explored, whether in the dashboard, on the command line or in Python."""
    return None


def own_recipe(study: Study, name: str) -> str | None:
    """That of the class's latest note, or of its exported results. Another would give it other concepts."""
    label = class_summary(study, name, needs_target=False).label
    if study.is_exported and (last := last_selection(study, label)):
        return recipe_name(last.recipe)
    return next((note.recipe for note in saved_notes(study, label)[::-1]), None)


def usual_recipe(study: Study, name: str) -> str:
    """The recipe that a class opens with, unless one is named."""
    return own_recipe(study, name) or first_recipe(study).name
