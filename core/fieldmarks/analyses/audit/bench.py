"""What an audit's tests work on: the surveyed photos by class, and the model's answers to changed ones."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, zip_longest

import numpy as np
from PIL import Image

from fieldmarks.analyses.audit.objects import Objects
from fieldmarks.analyses.audit.survey import survey
from fieldmarks.analyses.classes import summarise_classes
from fieldmarks.analyses.helpers import helper_state, is_at_hand
from fieldmarks.analyses.photos import logits_of
from fieldmarks.audit.cues import Cue, Mark, as_jpeg
from fieldmarks.audit.effects import Effect
from fieldmarks.audit.findings import SHORTCUTS, Example, Finding, Gap, Shot
from fieldmarks.audit.sources import Sources
from fieldmarks.models.helpers import ENCODER, OBJECT_FINDER
from fieldmarks.storage.files import digest
from fieldmarks.study.annotations import annotations_stamp
from fieldmarks.study.photos import catalogue_state, model_pixels, read_ahead, read_photo
from fieldmarks.study.study import Study
from fieldmarks.tasks.session import Progress

TRIED_PHOTOS, SCREENED_PHOTOS, FEWEST_PHOTOS = 60, 24, 8
SCREENING_SHIFT = 0.75  # in log-odds; less than this beyond the control, and no more flips, ends a trial
EXAMPLES = 4


@dataclass(frozen=True)
class Outcome:
    """Of one test."""

    findings: list[Finding] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)


@dataclass(frozen=True)
class Trial:
    effect: Effect
    examples: list[Example]
    turned: list[str]  # the class of each photo that it changed


def audit_state(study: Study) -> str:
    """All that an audit depends on. One that was made without a helper holds only until that is at hand."""
    record = study.record
    annotations = record.annotations and annotations_stamp(study, record.annotations)
    helpers = [(helper_state(study, one), is_at_hand(study, one)) for one in (OBJECT_FINDER, ENCODER)]
    return digest(catalogue_state(study), record.targets, record.outputs.names, annotations, helpers)


class Bench:
    def __init__(self, study: Study) -> None:
        self.study, self.survey = study, survey(study)
        self.row = {file: number for number, file in enumerate(self.survey.files)}
        summaries = summarise_classes(study).values()
        self.classes = {one.label: [file for file in one.files if file in self.row] for one in summaries}
        self.targets = {one.label: one.target.output for one in summaries if one.target}
        self.objects = Objects(study, self.classes)
        self.key = audit_state(study)  # once the finder has been fetched

    def state(self, study: Study) -> str:
        return self.key

    def photo(self, file: str) -> Image.Image:
        return read_photo(self.study, file)

    def pixels(self, file: str) -> np.ndarray:
        return model_pixels(self.study, file)

    def render(self, photo: Image.Image) -> np.ndarray:
        return self.study.record.preprocessing.render(photo)

    def object_mask(self, file: str) -> np.ndarray:
        return self.objects.mask(file, self.label_of[file])

    @cached_property
    def label_of(self) -> dict[str, str]:
        return {file: label for label, files in self.classes.items() for file in files}

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.survey.facts)

    def is_in(self, label: str) -> np.ndarray:
        """For each surveyed photo."""
        found = np.zeros(len(self.row), bool)
        found[[self.row[file] for file in self.classes[label]]] = True
        return found

    def files_where(self, chosen: np.ndarray, clearness: np.ndarray | None = None) -> list[str]:
        rows = np.flatnonzero(chosen)
        return [
            self.survey.files[row]
            for row in (rows if clearness is None else rows[np.argsort(-clearness[rows])])
        ]

    def finds(self, file: str, label: str) -> bool:
        return self.targets[label] in self.survey.outputs[self.row[file]]

    def others(self, label: str, without: frozenset[str] = frozenset()) -> list[str]:
        """Photos of the other classes in turn, which the model doesn't take for this one."""
        own = {*self.classes[label], *without}
        rivals = [other for other in self.classes if self.targets.get(other) != self.targets[label]]
        turns = zip_longest(*(self.classes[other] for other in rivals))
        found = (
            file
            for turn in turns
            for file in turn
            if file and file not in own and not self.finds(file, label)
        )
        return list(dict.fromkeys(islice(found, TRIED_PHOTOS)))

    def trial(
        self,
        cue: Cue,
        label: str,
        files: list[str],
        *,
        tests: int,
        removes: bool = False,
        by_shift: bool = False,
    ) -> Trial | None:
        """None if the cue changes none of the first photos. `tests` is how many of its kind the class gets.

        `by_shift`, it is enough that it moves their log-odds.
        """
        outputs, target = self.study.record.outputs, self.targets[label]
        change = cue.removed if removes and isinstance(cue, Mark) else cue.added

        def tried(turns: range, control: bool) -> tuple[list[np.ndarray], list[np.ndarray]]:
            self.study.session.report(Progress("Trying a cue", turns.start, len(files)))
            read_ahead(self.study, [files[n] for n in turns])
            views = [change(self, files[n], n, control=control) for n in turns]
            return views, list(logits_of(self.study, views)) if views else []

        def flips(logits: Iterable[np.ndarray]) -> np.ndarray:
            return np.array([(target in outputs.predicted(row)) != removes for row in logits])

        every = range(len(files))
        changed, logits = tried(first := every[:SCREENED_PHOTOS], False)
        if not (flips(logits).any() or by_shift):
            return None
        controls = tried(first, True)[1]
        moved = np.subtract(*outputs.log_odds(np.array([logits, controls]), target)).mean()
        if flips(logits).sum() <= flips(controls).sum() and (-moved if removes else moved) < SCREENING_SHIFT:
            return None
        more, later = tried(rest := every[SCREENED_PHOTOS:], False)
        changed, both = changed + more, np.array([logits + later, controls + tried(rest, True)[1]])
        flipped, odds = np.array([*map(flips, both)]), outputs.log_odds(both, target)
        effect = Effect.of(flipped, odds, removes=removes)
        # The examples are the clearest, but never one that the control changes too.
        order = np.lexsort(((odds[1] - odds[0]) * (-1 if removes else 1), ~(flipped[0] & ~flipped[1])))
        shown = order[:EXAMPLES].tolist()
        plain = [self.pixels(files[n]) for n in shown]
        examples = [
            Example(files[n], shot(self.study, *before), shot(self.study, changed[n], both[0, n]))
            for n, *before in zip(shown, plain, logits_of(self.study, plain), strict=True)
        ]
        return Trial(
            replace(effect, tests=tests * len(SHORTCUTS) * len(self.targets)),
            examples,
            [self.label_of[files[n]] for n in np.flatnonzero(flipped[0])],
        )

    def pull(self, cue: Cue, label: str, files: list[str]) -> float:
        """The class's mean log-odds with the cue."""
        logits = logits_of(self.study, [cue.added(self, file, n) for n, file in enumerate(files)])
        return float(self.study.record.outputs.log_odds(logits, self.targets[label]).mean())

    def with_sizes(self, finding: Finding) -> Finding:
        facts = {file: self.survey.facts[self.row[file]] for file in finding.photos}
        sized = {
            file: replace(finding.photos[file], size=(one.width, one.height)) for file, one in facts.items()
        }
        return replace(finding, photos=sized)


def shot(study: Study, pixels: np.ndarray, logits: np.ndarray) -> Shot:
    outputs = study.record.outputs
    output = next(iter(outputs.predicted(logits)), None)
    return Shot(as_jpeg(pixels), output, float(outputs.probabilities(logits).max()))
