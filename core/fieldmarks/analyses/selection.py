"""Which photos are explained, for which output, and how."""

from dataclasses import dataclass, replace

from fieldmarks.analyses.classes import class_summary
from fieldmarks.analyses.map_kinds import first_recipe
from fieldmarks.analyses.targets import named_target
from fieldmarks.concepts.recipe import RECIPES, Grouping, Recipe, grouping_for, recipe_name
from fieldmarks.errors import FieldmarksError
from fieldmarks.study.catalogue import SPLIT_NAMES
from fieldmarks.study.notes import Note, saved_notes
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


View = tuple[Selection, Grouping]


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


def noted_view(study: Study, note: Note) -> View:
    """The result that the note was written on."""
    if settings := note.settings:
        selection = Selection(note.label, note.target, settings.limit, settings.recipe, split=settings.split)
        return _within_class(study, selection), settings.grouping
    last = last_selection(study, note.label)
    if last and last.target == note.target and (study.is_exported or recipe_name(last.recipe) == note.recipe):
        return last, grouping_for(last.recipe)
    # The smallest of the usual samples that has all of the note's photos.
    files, (recipe, grouping) = study.catalogue.classes.get(note.label, []), RECIPES[note.recipe]
    latest = max((number for number, file in enumerate(files) if file in note.anchors), default=0)
    limit = (latest // FIRST_SAMPLE + 1) * FIRST_SAMPLE
    return _within_class(study, Selection(note.label, note.target, limit, recipe)), grouping


def usual_view(study: Study, label: str) -> View | None:
    """What a class opens with: the result of its latest note, or else the last one seen.

    A trial of another output than the class's own is neither.
    """
    own = named_target(study, label)
    for note in saved_notes(study, label)[::-1]:
        if own is None or note.target == own.output:
            return noted_view(study, note)
    if (last := last_selection(study, label)) and (own is None or last.target == own.output):
        return last, grouping_for(last.recipe)
    return None


def remember_selection(study: Study, selection: Selection) -> None:
    """For a result that was stored already, so that no work has recorded it."""
    own = named_target(study, selection.label)
    is_own = own is None or own.output == selection.target
    if is_own and last_selection(study, selection.label) != selection:
        last_selection.put(selection, study, selection.label)


def _within_class(study: Study, selection: Selection) -> Selection:
    """As `select` gives it: a limit that takes all photos is none."""
    files = study.catalogue.in_split(study.catalogue.classes.get(selection.label, []), selection.split)
    return replace(selection, limit=None) if 0 < len(files) <= (selection.limit or 0) else selection


def own_recipe(study: Study, name: str) -> str | None:
    """That of the class's latest note, or of its exported results. Another would give it other concepts."""
    label = class_summary(study, name, needs_target=False).label
    if notes := saved_notes(study, label):
        return recipe_name(noted_view(study, notes[-1])[0].recipe)
    return recipe_name(last.recipe) if study.is_exported and (last := last_selection(study, label)) else None


def usual_recipe(study: Study, name: str) -> str:
    """The recipe that a class opens with, unless one is named."""
    return own_recipe(study, name) or first_recipe(study).name
