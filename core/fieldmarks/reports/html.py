"""One self-contained HTML file about a class."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date
from importlib.metadata import version
from typing import Any

from PIL import Image

from fieldmarks.analyses.checking.model import check_study
from fieldmarks.analyses.checking.results import ModelCheck
from fieldmarks.analyses.concepts import GroupedRun, grouped_run
from fieldmarks.analyses.conclusion import statements
from fieldmarks.analyses.discovery import component_pixels
from fieldmarks.analyses.notes import class_notes
from fieldmarks.analyses.photos import picture
from fieldmarks.analyses.scoring import ComponentScores, NoFeaturesError, score_components
from fieldmarks.analyses.selection import Selection
from fieldmarks.analyses.shortcuts import Shortcuts, shortcuts
from fieldmarks.analyses.suspects import Suspects, suspects
from fieldmarks.analyses.targets import output_name
from fieldmarks.analyses.words.names import stored_suggestions
from fieldmarks.analyses.words.searching import stored_field_marks
from fieldmarks.concepts.recipe import RECIPES, Grouping, checked_recipe, recipe_name
from fieldmarks.drawing import concept_colour, data_url, spotlight
from fieldmarks.models.outputs import readable
from fieldmarks.models.spec import DEMO
from fieldmarks.reports.findings import coverage_text, gap_text
from fieldmarks.reports.templates import render
from fieldmarks.study.catalogue import SPLIT_NAMES
from fieldmarks.study.record import NAMES_FILE
from fieldmarks.study.study import Study
from fieldmarks.tasks.task import if_stored, task

EXEMPLARS, PICTURED_CONCEPTS = 6, 40


@dataclass(frozen=True)
class Parts:
    suspects: Suspects | None
    evidence: Shortcuts | None
    scores: ComponentScores | None
    check: ModelCheck | None


@task("Prepare the report on {selection.label}")
def report_parts(study: Study, selection: Selection, grouping: Grouping, source: str | None) -> Parts:
    return _parts(study, selection, grouping, source, lambda function, *arguments: function(*arguments))


def stored_parts(study: Study, selection: Selection, grouping: Grouping, source: str | None) -> Parts:
    """For a session that can't compute: the report then says what it lacks."""
    return _parts(study, selection, grouping, source, if_stored)


def _parts(
    study: Study, selection: Selection, grouping: Grouping, source: str | None, call: Callable[..., Any]
) -> Parts:
    found = call(suspects, study, grouped_run(study, selection, grouping))
    evidence = call(shortcuts, study, selection, grouping, source)
    scores = None
    with suppress(NoFeaturesError):
        scores = call(score_components, study, selection, source) if source else None
    return Parts(
        found,
        found.ranked(evidence) if found and evidence else evidence,
        scores,
        call(check_study, study, checked_recipe(selection.recipe)),
    )


def concept_picture(study: Study, result: GroupedRun, concept: int, image: int) -> Image.Image:
    file = result.run.files[image]
    heat = result.found.regions(component_pixels(study, result.run, file), concept, image)
    return spotlight(picture(study, file), heat, concept_colour(concept), zoom=True)


def render_report(study: Study, result: GroupedRun, parts: Parts) -> str:
    run, notes, suggestions = result.run, class_notes(study, result), stored_suggestions(study, result)

    def pictures(concept: int) -> list[dict[str, str]]:
        exemplars = result.found.concepts[concept].exemplars[
            : EXEMPLARS if concept < PICTURED_CONCEPTS else 0
        ]
        return [
            {"file": run.files[image], "url": data_url(concept_picture(study, result, concept, image))}
            for image, _ in exemplars
        ]

    concepts = [
        {
            "name": notes.name(number),
            "title": notes.title(number, suggestions),
            "suggested": notes.suggestion(number, suggestions).name,
            "note": notes.by_concept.get(number),
            "colour": concept_colour(number),
            "facts": concept,
            "evidence": parts.evidence and parts.evidence.of(number),
            "pictures": pictures(number),
        }
        for number, concept in enumerate(result.found.concepts)
    ]
    return render(
        "report.html",
        title=readable(run.selection.label),
        study=study.record,
        output=output_name(study, run.selection.target),
        split=SPLIT_NAMES.get(run.selection.split or "", ""),
        result=result,
        concepts=concepts,
        statements=statements(notes, parts.evidence, parts.suspects),
        limits=_limits(study, parts.suspects),
        marks=stored_field_marks(study, result),
        unmatched=notes.unmatched,
        parts=parts,
        matrix=parts.scores and parts.scores.matrix(run, result.found),
        settings={
            **asdict(study.record.preprocessing),
            "value_range": study.record.value_range,
            **asdict(run.selection.recipe),
            "eps": result.found.eps,
            "min_size": result.found.min_size,
        },
        command=reproducing_command(study, result),
        version=version("fieldmarks"),
        today=date.today(),
    )


def _limits(study: Study, found: Suspects | None) -> list[str]:
    if found is None:
        return ["This class has not been audited, so this report cannot clear the model."]
    return [
        coverage_text(study, found.review),
        *(f"Not tested. {gap_text(gap)}" for gap in found.review.audit.gaps),
    ]


def reproducing_command(study: Study, result: GroupedRun) -> str | None:
    record, selection = study.record, result.run.selection
    if not study.has_model:
        return None
    options: dict[str, Any] = {}
    is_demo = record.model.architecture == DEMO and record.origin is None
    if not is_demo:
        seen = record.preprocessing
        options = {
            "model": record.model.architecture,
            "weights": record.model.weights,
            "images": record.images,
            "class_names": study.folder / NAMES_FILE if record.outputs.source == "given" else None,
        }
        options |= {
            **asdict(seen),
            "mean": ",".join(map(str, seen.mean)),
            "std": ",".join(map(str, seen.std)),
            "size": seen.size_text.replace("×", "x"),
            "value_range": seen.value_range and ",".join(map(str, seen.value_range)),
            "output": record.model.output,
        }
    name = recipe_name(selection.recipe)
    options |= {"annotations": record.annotations, "class": selection.label, "target": selection.target}
    options |= {
        "limit": selection.limit,
        "split": selection.split,
        "recipe": name,
        "eps": result.grouping.eps,
        "min_size": result.grouping.min_size,
    }
    options |= {
        key: value
        for key, value in asdict(selection.recipe).items()
        if value != getattr(RECIPES[name][0], key)
    }
    words = [
        f"--{key.replace('_', '-')}={shlex.quote(str(value))}"
        for key, value in options.items()
        if value is not None
    ]
    if record.model.multi_label is not None:
        words.append("--multi-label" if record.model.multi_label else "--no-multi-label")
    if is_demo:
        words.insert(
            0,
            "--demo retrained"
            if "retrained" in (record.model.weights or "").rpartition("/")[2]
            else "--demo",
        )
    return " ".join(["fieldmarks report", *words, "--out report.html"])
