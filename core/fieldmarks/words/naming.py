"""From a region's embedding to the words that fit it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

import numpy as np

from fieldmarks.arrays import Array
from fieldmarks.words.colours import COLOUR_WORDS, COLOURS
from fieldmarks.words.vocabulary import (
    ARTEFACTS,
    GENERAL,
    LIES_IN,
    PARTS,
    QUALITIES,
    SYNONYMS,
    WRITING,
)

Encode = Callable[[list[str]], np.ndarray]  # phrases → their embeddings

# Chosen on other photos, marks and models than those of benchmarks/words.py. All but shares are cosines.
BASELINE_SHARE = 0.8  # of the fit that any region of these photos has, which is taken off
LEAST_FIT = 0.035
LEAST_ARTEFACT_FIT = 0.07  # blank surroundings reach 0.055 for “date stamp”
SURE_FIT, SURE_SCORE, SURE_LEAD = 0.06, 0.02, 0.008
# A typed word matches if it would be among the suggestions, with this share of the best word's score.
MATCH_SHARE = 0.55
CLEAR_FIT, CLEAR_SHARE = 0.05, 0.9  # with these it matches clearly, however many words come before it
LEAST_COLOUR, MAIN_COLOUR = 0.07, 0.35  # of a region's pixels, for “red face” and for “red” alone
QUALITY_SLACK = 0.008
SUGGESTIONS = 3


class Match(IntEnum):
    NONE, POSSIBLE, CLEAR = range(3)


@dataclass(frozen=True)
class Suggestion:
    words: list[str]  # the best first; empty if none fits
    is_sure: bool  # of the first

    @property
    def name(self) -> str | None:
        return self.words[0] if self.is_sure else None


@dataclass(frozen=True)
class Appearance:
    """One kind of region, over some photos."""

    own: Array
    baseline: Array
    subject: str
    colours: Array  # the share of each of COLOURS

    def fits(self, words: Sequence[str], encode: Encode) -> tuple[np.ndarray, np.ndarray]:
        """For each word: its fit, and its score, which is the fit beyond the rest of the photos'."""
        forms = [phrases_for(word, self.subject) for word in words]
        vectors = encode([phrase for own in forms for phrase in own])
        fits = vectors @ self.own
        scores = fits - BASELINE_SHARE * vectors @ self.baseline
        starts = np.cumsum([0, *map(len, forms)])
        best = [start + scores[start:end].argmax() for start, end in pairwise(starts)]
        return fits[best], scores[best]


@dataclass(frozen=True)
class Description:
    appearance: Appearance
    suggestion: Suggestion
    best_score: float
    bar: float  # the score from which a word may describe it

    def match(self, phrase: str, encode: Encode) -> Match:
        """The thing, its colours and its other qualities are judged apart, as the encoder mixes them up."""
        words = re.findall(r"[^\s-]+", phrase.lower())
        nouns = [word for word in words if word not in COLOUR_WORDS and not _rivals(word)]
        shares = dict(zip(COLOURS, self.appearance.colours, strict=True))
        colours = [sum(shares[name] for name in COLOUR_WORDS[word]) for word in words if word in COLOUR_WORDS]
        if not words or min(colours, default=1) < (LEAST_COLOUR if nouns else MAIN_COLOUR):
            return Match.NONE
        if not (thing := nouns or [word for word in words if word not in COLOUR_WORDS]):
            return Match.CLEAR
        found = self._thing_match(thing, encode)
        for word in filter(_rivals, words if found and nouns else ()):
            rivals = [" ".join([one, *nouns]) for one in (word, *_rivals(word))]
            own, *others = self.appearance.fits(rivals, encode)[0]
            if own < max(others):
                found = Match.NONE if own < max(others) - QUALITY_SLACK else min(found, Match.POSSIBLE)
        return found

    def _thing_match(self, words: list[str], encode: Encode) -> Match:
        if " ".join(words) in WRITING and self.suggestion.name in WRITING:
            return Match.CLEAR if " ".join(words) in self.suggestion.words else Match.POSSIBLE
        parts = PARTS[self.appearance.subject]
        known = {form: part for part in parts for form in (part, f"{part}s", part.removesuffix("s"))}
        plain = [word if word in known else SYNONYMS.get(word, word) for word in words]
        inside = [known[word] for word in plain if word in known] + [
            LIES_IN[w] for w in plain if w in LIES_IN
        ]
        if {*plain, *inside} & {*self.suggestion.words}:
            inside.append(self.suggestion.words[0])  # what is suggested for it is at least possible
        things = [known.get(" ".join(plain), " ".join(plain)), *inside]
        fits, scores = self.appearance.fits(things, encode)
        scores = np.where(fits >= _least_fits(things), scores, -1)
        if fits[0] >= CLEAR_FIT and scores[0] >= max(SURE_SCORE, CLEAR_SHARE * self.best_score):
            return Match.CLEAR
        return Match.POSSIBLE if scores.max() >= self.bar else Match.NONE


def phrases_for(word: str, subject: str) -> list[str]:
    """A word from outside the vocabulary is tried as a part and as a thing of its own."""
    part, thing = f"a photo of the {word} of a {subject}.", f"a close-up photo of {word}"
    return [part] if word in PARTS[subject] else [thing] if word in GENERAL else [part, thing]


def subject_of(whole: np.ndarray, encode: Encode) -> str:
    return list(PARTS)[(encode([f"a photo of a {subject}." for subject in PARTS]) @ whole).argmax()]


def describe(
    appearance: Appearance, own_words: Sequence[str], encode: Encode, is_writing: Callable[[], bool]
) -> Description:
    built_in = list(dict.fromkeys([*PARTS[appearance.subject], *GENERAL]))
    words = list(dict.fromkeys([*built_in, *own_words]))
    fits, scores = appearance.fits(words, encode)
    scores = np.where(fits >= _least_fits(words), scores, -1)
    first, second, *_ = order = np.argsort(-scores, kind="stable")[:SUGGESTIONS].tolist()
    is_sure = fits[first] >= SURE_FIT and scores[first] >= max(SURE_SCORE, scores[second] + SURE_LEAD)
    suggestion = Suggestion([words[n] for n in order if scores[n] > 0], bool(is_sure))
    if suggestion.name not in (*PARTS[appearance.subject], *ARTEFACTS, *own_words) and is_writing():
        order = np.argsort(-appearance.fits(WRITING[:SUGGESTIONS], encode)[1]).tolist()
        suggestion = Suggestion([WRITING[n] for n in order], True)
    best, *_, last = np.sort(scores[: len(built_in)])[::-1][:SUGGESTIONS].clip(min=1e-6)
    bar = np.clip(last, MATCH_SHARE * best, CLEAR_SHARE * best) - 1e-6
    return Description(appearance, suggestion, float(best), float(bar))


def _rivals(word: str) -> list[str]:
    groups = (group for group in QUALITIES if any(word in alike for alike in group))
    return [alike[0] for group in groups for alike in group if word not in alike]


def _least_fits(words: Sequence[str]) -> np.ndarray:
    return np.array([LEAST_ARTEFACT_FIT if word.lower() in ARTEFACTS else LEAST_FIT for word in words])
