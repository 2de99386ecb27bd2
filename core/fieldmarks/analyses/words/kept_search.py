"""A search of the concepts as a stored result, since it reads every explored class."""

from dataclasses import dataclass

from fieldmarks.analyses.classes import summarise_classes
from fieldmarks.analyses.discovery import component_run
from fieldmarks.analyses.selection import View, usual_view
from fieldmarks.analyses.words.encoding import naming_state
from fieldmarks.analyses.words.searching import Hit, search_concepts
from fieldmarks.study.notes import saved_notes
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.store import entry_name


@dataclass(frozen=True)
class Hits:
    each: list[Hit]


def explored_views(study: Study) -> dict[str, View]:
    """Those of the classes whose concepts are stored. It reads none of the concepts."""
    views = {label: usual_view(study, label) for label in study.catalogue.classes or summarise_classes(study)}
    return {label: view for label, view in views.items() if view and _has_run(study, view)}


def _has_run(study: Study, view: View) -> bool:
    name = entry_name(component_run.kind, component_run.key(study, view[0]))
    return (study.session.store.folder / name).exists()


def _searched_state(study: Study) -> object:
    runs = [(selection.state(study), grouping) for selection, grouping in explored_views(study).values()]
    return runs, saved_notes(study), naming_state(study)


@analysis("Search the concepts for “{text}”", reads=_searched_state, exported=False)
def kept_search(study: Study, text: str, by_look: bool) -> Hits:
    return Hits(search_concepts(study, text, by_look))
