"""Bringing an imported study's results from format 1 to today's keys and types.

An entry of that format doesn't say what it is a result of, so this asks for each one that an export could
hold, under the key that it then had.
"""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from itertools import permutations
from typing import Any

from filelock import FileLock

from fieldmarks.analyses import scoring
from fieldmarks.analyses.bases import exploring
from fieldmarks.analyses.bases.labelling import label_bases
from fieldmarks.analyses.bases.streams import basis_layers
from fieldmarks.analyses.checking.model import check_study
from fieldmarks.analyses.classes import summarise_classes
from fieldmarks.analyses.comparing import contrast
from fieldmarks.analyses.components import saved_components
from fieldmarks.analyses.concepts import grouped
from fieldmarks.analyses.discovery import Run, component_run
from fieldmarks.analyses.features import coverage, masks
from fieldmarks.analyses.map_kinds import FirstRecipe, first_recipe
from fieldmarks.analyses.maps import known_maps
from fieldmarks.analyses.photos import InputFacts, encoded_picture, input_facts
from fieldmarks.analyses.predictions import saved_predictions
from fieldmarks.analyses.selection import Selection, last_selection
from fieldmarks.analyses.shortcuts import shortcuts
from fieldmarks.concepts.recipe import RECIPES, Grouping, grouping_for
from fieldmarks.storage.files import adapter, digest
from fieldmarks.study.annotations import annotations_stamp
from fieldmarks.study.bases import BasisId, saved_bases
from fieldmarks.study.photos import photo_state, photos_state
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import Analysis
from fieldmarks.tasks.store import UNUSABLE, unpack

Fields = dict[str, Any]
_PREPROCESSING = ("size", "fit", "crop_fraction", "mean", "std", "interpolation")


def migrated(study: Study) -> Study:
    """The old entries stay until all are rewritten, so a migration that is cut short is done again."""
    old = study.session.store.folder / "1"
    if study.is_exported and old.exists():
        with FileLock(study.folder / ".migration.lock"):
            if old.exists():
                _Migration(study).run()
                shutil.rmtree(old.rename(old.with_name(".migrated")))
    return study


class _Migration:
    def __init__(self, study: Study) -> None:
        self.study, self.source = study, study.record.annotations
        self.preprocessing = {name: getattr(study.record.preprocessing, name) for name in _PREPROCESSING}
        self.annotations = self.source and annotations_stamp(study, self.source)
        self.listing = digest([photo.file for photo in study.catalogue.collection.photos])

    def run(self) -> None:
        study = self.study
        self.move(saved_predictions, (), self.key(study.record.images), "Survey", _predictions)
        first_recipe.put(FirstRecipe("exact"), study)
        for path in (study.session.store.folder / "1" / "ModelCheck").glob("*/*"):  # an export holds one
            self.move(
                check_study, (RECIPES["exact"][0],), path.name, change=lambda old: {"checks": old["findings"]}
            )
        self.photos()
        runs = dict(filter(None, map(self.class_run, summarise_classes(study))))
        self.contrasts(runs)
        self.bases(runs)

    def contrasts(self, runs: dict[str, Run]) -> None:
        """Few of the pairs of classes have one, so the entries are listed once and not looked for."""
        left = {path.name for path in (self.study.session.store.folder / "1" / "Contrast").glob("*/*")}
        for (first, one), (second, other) in permutations(runs.items(), 2):
            if not left:
                return
            groupings = [grouping_for(run.selection.recipe) for run in (one, other)]
            if (old := self.key(*map(digest, (first, second), map(_grouping, groupings)))) in left:
                self.move(contrast, (one.selection, other.selection, *groupings), old)
                left.remove(old)

    def photos(self) -> None:
        study, side = self.study, self.preprocessing["size"]
        if self.source:
            self.move(coverage, (self.source,), digest(self.annotations, self.listing))
        for file in (file for file in study.catalogue.labels if photo_state(study, file)):
            photo = photos_state(study, [file])
            self.move(encoded_picture, (file,), digest(self.preprocessing, photo))
            if self.source:
                old = digest(self.annotations, photo, self.preprocessing)
                self.move(masks, (self.source, file), old, change=lambda old: {**old, "width": side})

    def class_run(self, label: str) -> tuple[str, Run] | None:
        """The class's run, and its old key."""
        study, written = self.study, self.read("Selection", self.key(self.study.record.images, label))
        if written is None:
            return None
        then, selection = written[0], adapter(Selection).validate_python(_selection(written[0]))
        last_selection.put(selection, study, label)
        key = self.key(photos_state(study, selection.files(study)), then)
        if (written := self.read("Run", key)) is None:
            return None
        images = written[0]["images"]

        method = {
            "target": selection.target,
            "recipe": _selection(then)["recipe"],
            "neurons": written[0]["neurons"],
        }

        def change(old: Fields) -> Fields:
            news = {
                "key": component_run.key(study, selection),
                "selection": _selection(then),
                "method": method,
            }
            return {**old, **news, "images": {file: _summary(image) for file, image in images.items()}}

        run: Run = self.move(component_run, (selection,), key, change=change)
        target, recipe, grouping = selection.target, selection.recipe, grouping_for(selection.recipe)
        for file, image in images.items():
            input_facts.put(InputFacts(image["key"], run.images[file].view), study, file)
            self.move(
                saved_components,
                (file, run.method),
                self.key(image["key"], target, then["recipe"], run.neurons),
                change=lambda old: {**old, "summary": _summary(old["summary"])},
            )
            self.move(known_maps, (file, target, recipe.rules), self.key(image["key"], target, recipe.rules))
        self.move(grouped, (selection, grouping), digest(key, _grouping(grouping)))
        self.move(
            shortcuts,
            (selection, grouping, self.source),
            self.key(digest(key, _grouping(grouping)), self.annotations),
        )
        if self.source:
            self.scores(selection, key, then["recipe"])
        return key, run

    def scores(self, selection: Selection, run: str, recipe: Fields) -> None:
        def key(*stage: str) -> str:
            return self.key(run, self.annotations, *stage)

        def sweeps(old: Fields) -> Fields:
            def score(name: str, value: int) -> Fields:
                settings = ", ".join(f"{field}={one!r}" for field, one in {**recipe, name: value}.items())
                return old["methods"][f"Recipe({settings})"]["score"]

            swept = scoring.swept_recipes(selection.recipe).items()
            return {
                "scores": {name: {value: score(name, value) for value in values} for name, values in swept}
            }

        arguments = (selection, self.source)
        self.move(scoring.score_components, arguments, key())
        self.move(scoring.score_maps, arguments, key("Scoring the neurons' maps"))
        self.move(scoring.score_cams, arguments, key("Scoring the CAM methods"))
        self.move(scoring.sweep, arguments, key("Sweeping the settings"), "MethodScores", sweeps)

    def bases(self, runs: dict[str, Run]) -> None:
        study = self.study
        self.move(basis_layers, (), self.key())
        for bases in saved_bases(study):
            if self.source and coverage.stored(study, self.source):
                self.move(
                    label_bases, (bases.id, self.source), self.key(bases.id, self.annotations, self.listing)
                )
            for which in (BasisId(bases.id, kind) for kind in bases.kinds):
                browsed = photos_state(study, exploring.browsed_files(study))
                found = self.move(exploring.detectors, (which,), self.key(which, browsed))
                for detector in range(bases.detectors if found else 0):
                    old = self.key(which, detector, photos_state(study, found.top_files(detector)))
                    self.move(exploring.detector_effect, (which, detector), old)
                for key, run in runs.items():
                    selection, files = run.selection, run.files[: exploring.LINKED_PHOTOS]
                    grouping = grouping_for(selection.recipe)
                    old = self.key(which, digest(key, _grouping(grouping)))
                    self.move(exploring.concept_detectors, (which, selection, grouping), old)
                    old = self.key(which, photos_state(study, files), selection.target)
                    self.move(exploring.logit_detectors, (which, files, selection.target), old)

    def key(self, *parts: Any) -> str:
        return digest(self.study.record.fingerprint, self.preprocessing, *parts)

    def read(self, kind: str, key: str) -> tuple[Fields, dict[str, Any]] | None:
        """An old entry's fields and arrays."""
        with suppress(*UNUSABLE):
            arrays = unpack((self.study.session.store.folder / "1" / kind / key[:2] / key).read_bytes())
            return json.loads(arrays.pop("fields").tobytes()), arrays
        return None

    def move(
        self,
        analysis: Analysis,
        arguments: tuple,
        key: str,
        kind: str | None = None,
        change: Callable[[Fields], Fields] = dict,
    ) -> Any:
        """Store the old entry, if there is one, as the result of this call. `kind` is its type's old name."""
        if (written := self.read(kind or analysis.kind.__name__, key)) is None:
            return None
        result = adapter(analysis.kind).validate_python(change(written[0]), context=written[1])
        analysis.put(result, self.study, *arguments)
        return result


def _predictions(old: Fields) -> Fields:
    def prediction(stamp: str, output: int | None, problem: str | None) -> Fields:
        return {"state": stamp, "outputs": [] if output is None else [output], "problem": problem}

    return {"by_file": {file: prediction(**guess) for file, guess in old["guesses"].items()}}


def _selection(old: Fields) -> Fields:
    return {
        **old,
        "recipe": {**old["recipe"], "maps": "exact", "skip_convolutions": old["recipe"]["shortcuts"]},
    }


def _grouping(grouping: Grouping) -> Fields:
    joins = grouping.joining_overlap is not None
    return {
        "space": grouping.space,
        "joins_overlapping": joins,
        "eps": grouping.eps,
        "min_size": grouping.min_size,
    }


def _summary(old: Fields) -> Fields:
    return {**old, "found": [old["predictions"][0][0]]}
