"""A concept is a mark if pasting it turns other photos, and something shows it foreign to the class."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import scipy

from fieldmarks.analyses.audit.bench import FEWEST_PHOTOS, Bench, Outcome, Trial
from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.words.encoding import descriptions
from fieldmarks.audit import copies
from fieldmarks.audit.cues import Mark
from fieldmarks.audit.findings import Concerned, Finding, finding_id
from fieldmarks.audit.regions import LARGEST_MARK, PIECE_SIDE, box_of, mask_at, piece
from fieldmarks.concepts.places import border_share, fixed_share
from fieldmarks.models.helpers import ENCODER, NoHelperError
from fieldmarks.models.outputs import readable
from fieldmarks.study.photos import pixels_of
from fieldmarks.words.vocabulary import ARTEFACTS

PIECES, STRANGERS, DESCRIBED_PHOTOS = 16, 12, 4
# Set on the tuning half of benchmarks/audit.py.
# A region's correlation with itself in other photos, and its lead over that with other classes' photos.
# Stamps had 0.79 and more, a wing's eyespot 0.6, and a changing date 0.54.
COPY, NEAR_COPY = (0.7, 0.25), (0.5, 0.15)
# Under so much of it lies on the object, in so many of its photos. The second is enough for a near-copy.
# A beak or a tail can be mostly outside the object's mask, but always touches it.
APART, MOSTLY_OFF = (0.05, 0.3), (0.2, 0.15)
ODD_PLACE = 0.75  # the share of its photos in which it lies on the border, or at one place
UNEXPLAINED = 3  # of a class's most relevant small concepts, this many are pasted even without a sign
SAME_MARK = 0.5  # of a piece, that lies in another's


@dataclass(frozen=True)
class _Candidate:
    heats: dict[str, np.ndarray]
    pieces: dict[str, np.ndarray]
    reasons: list[str]
    is_copy: bool
    is_near_copy: bool

    @property
    def hints(self) -> list[str]:
        """Only worth a question: aligned photos have each part at one place, and patterns can be regular."""
        sketches = np.stack(list(self.heats.values()))
        places = {"on the border": border_share(sketches), "at one place": fixed_share(sketches)}
        odd = [f"it mostly lies {place}" for place, share in places.items() if share >= ODD_PLACE]
        return odd + ["it looks much the same in photo after photo"] * self.is_near_copy


def mark_findings(bench: Bench, result: GroupedRun) -> Outcome:
    label = result.run.selection.label
    others = bench.others(label)
    strangers = [*map(copies.detail, pixels_of(bench.study, others[:STRANGERS]))]
    details = {file: copies.detail(bench.pixels(file)) for file in result.run.files}
    small = []
    for concept in range(len(result.found.concepts)):
        heats = result.sketches(concept)
        pieces = {file: piece(heat) for file, heat in heats.items()}
        if np.median([mask.mean() for mask in pieces.values()]) <= LARGEST_MARK:
            pieces = {file: mask for file, mask in pieces.items() if mask.mean() <= 2 * LARGEST_MARK}
            own, foreign = copies.copy_likeness(
                [details[file] for file in heats], [*heats.values()], strangers
            )
            is_copy, is_near = (own >= max(least, foreign + lead) for least, lead in (COPY, NEAR_COPY))
            reasons = ["it has the same pixels in photo after photo"] * is_copy
            on_object = _shares_on_the_object(bench, label, pieces)
            most, often = MOSTLY_OFF if is_near else APART
            is_off = len(on_object) >= FEWEST_PHOTOS and (on_object < most).mean() >= often
            reasons += ["it often lies apart from the object"] * bool(is_off)
            small.append(_Candidate(heats, pieces, reasons, is_copy, is_near))
    # Any telling part turns photos, so pasting is of use only where something could show it foreign.
    has_words = ENCODER.local_folder() is not None
    tested = [
        one for n, one in enumerate(small) if one.reasons or (n < UNEXPLAINED and (has_words or one.hints))
    ]
    findings: list[Finding] = []
    for candidate in sorted(tested, key=lambda one: -len(one.reasons)):
        if any(_overlap(candidate.pieces, known) >= SAME_MARK for known in findings):
            continue
        cue = Mark(dict(list(candidate.pieces.items())[:PIECES]))
        trial = tried_mark(bench, cue, label, others, tests=len(tested), is_foreign=bool(candidate.reasons))
        if trial and (finding := _finding(bench, label, candidate, cue, trial, len(findings))):
            findings.append(finding)
    return Outcome(findings)


def tried_mark(
    bench: Bench, cue: Mark, label: str, others: list[str], *, tests: int, is_foreign: bool = True
) -> Trial | None:
    """Pasting comes first, as taking a mark out understates one that real features back up."""
    pasted = (
        bench.trial(cue, label, others, tests=2 * tests, by_shift=is_foreign)
        if len(others) >= FEWEST_PHOTOS
        else None
    )
    own = [file for file in cue.pieces if bench.finds(file, label)]
    if (pasted and pasted.effect.shows_dependence) or not is_foreign or len(own) < FEWEST_PHOTOS:
        return pasted
    removed = bench.trial(cue, label, own, tests=2 * tests, removes=True)
    return removed if removed and (removed.effect.shows_dependence or not pasted) else pasted


def _finding(
    bench: Bench, label: str, candidate: _Candidate, cue: Mark, trial: Trial, number: int
) -> Finding | None:
    effect, title, reasons, word = trial.effect, readable(label), list(candidate.reasons), None
    if not (effect.shows_dependence or (effect.pushes and reasons)):
        return None
    with suppress(NoHelperError):
        heats = dict(list(candidate.heats.items())[:DESCRIBED_PHOTOS])
        word = descriptions(bench.study, [heats])[0].suggestion.name if ENCODER.local_folder() else None
    reasons += [f"it looks like {_a(word)}"] if word in ARTEFACTS else []
    what = _a(word) if word in ARTEFACTS else "a mark"
    finding = Finding(
        finding_id("mark", label, number),
        "mark",
        "problem",
        [label],
        f"The model takes {what} for a sign of {title}.",
        effect.sentence(title),
        {file: Concerned(box_of(mask)) for file, mask in candidate.pieces.items()},
        effect.excess,
        reasons,
        effect,
        cue,
        trial.examples,
        {
            file: candidate.heats[file] * mask_at(mask, candidate.heats[file].shape)
            for file, mask in candidate.pieces.items()
        },
        is_stamp=candidate.is_copy,
        is_complete=False,
    )
    # Words alone won't do, as some classes are rightly told by their text.
    if candidate.reasons and effect.shows_dependence:
        return finding
    if reasons:
        pull = f"It pulls other photos towards {title}" + (
            "" if effect.turns_some else ", but turns next to none"
        )
        return replace(finding, level="look", text=f"Is this {what}? {pull}.")
    if odd := candidate.hints:
        text = f"This small region alone turns other photos into {title}. Does it belong to the class?"
        return replace(finding, level="look", text=text, reasons=odd)
    return None


def _a(word: str | None) -> str:
    return "text" if word == "text" else f"an {word}" if word == "arrow" else f"a {word}"


def _shares_on_the_object(bench: Bench, label: str, pieces: dict[str, np.ndarray]) -> np.ndarray:
    """A mark draws the finder's eye too, so only the largest thing that it finds is the object."""
    shares = []
    for file in pieces.keys() & (bench.objects.files(label) if bench.objects.is_known(label) else ()):
        parts = scipy.ndimage.label(mask_at(bench.object_mask(file), (PIECE_SIDE, PIECE_SIDE)))[0]
        body = parts == np.bincount(parts.ravel(), minlength=2)[1:].argmax() + 1
        shares.append(body[pieces[file]].mean())
    return np.array(shares)


def _overlap(pieces: dict[str, np.ndarray], finding: Finding) -> float:
    shares = [
        mask_at(finding.regions[file] > 0, mask.shape)[mask].mean() if file in finding.regions else 0
        for file, mask in pieces.items()
    ]
    return float(np.mean(shares))
