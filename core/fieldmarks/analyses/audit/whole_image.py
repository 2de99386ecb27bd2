"""Is a class told by something in the whole image, or by where its files come from?"""

from bisect import bisect_left
from dataclasses import replace

import numpy as np
from PIL import Image

from fieldmarks.analyses.audit.bench import FEWEST_PHOTOS, Bench, Outcome
from fieldmarks.audit import sources, styles
from fieldmarks.audit.cues import Frame, Resave, Restyle
from fieldmarks.audit.effects import FALSE_ALARM_RATE
from fieldmarks.audit.findings import Concerned, Finding, finding_id
from fieldmarks.audit.separation import Separation, separation
from fieldmarks.images.blocks import blockiness
from fieldmarks.models.outputs import readable
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis

# Gaps between the shares of a class and of the others that have a style. Set on the tuning half of
# benchmarks/audit.py.
TESTED_GAP, FOREIGN_GAP = 0.35, 0.6
TESTED_CHANCE = 1e-3
CALIBRATING_PHOTOS, DONORS = 9, 20


@analysis(exported=False)
def style_findings(study: Study, bench: Bench, label: str) -> Outcome:
    is_own = bench.is_in(label)
    gaps = {name: separation(bench.survey.measures[:, n], is_own) for n, name in enumerate(styles.MEASURES)}
    clearest = {
        styles.family(name): name
        for name in sorted(gaps, key=lambda name: _clearness(bench, name, gaps, is_own))
    }
    tested = [name for name in clearest.values() if _is_worth_a_test(gaps[name])]
    found = [_style_finding(bench, label, name, gaps[name], len(tested)) for name in tested]
    return Outcome([finding for finding in found if finding])


def _is_worth_a_test(apart: Separation) -> bool:
    return apart.gap >= TESTED_GAP and apart.chance < TESTED_CHANCE


def _reaches_the_rim(bench: Bench, name: str, own: list[str], others: list[str]) -> bool:
    values = np.array([styles.tint_at_the_rim(bench.pixels(file), name) for file in (*own, *others)])
    return _is_worth_a_test(separation(values, np.arange(len(values)) < len(own)))


def _clearness(bench: Bench, name: str, gaps: dict[str, Separation], is_own: np.ndarray) -> float:
    """Among colours, whose measures are alike, the one along which the class lies furthest from the rest."""
    values = bench.survey.measures[:, styles.MEASURES.index(name)]
    return float(np.median(values[is_own]) - np.median(values[~is_own])) * gaps[name].gap


def _style_finding(bench: Bench, label: str, name: str, apart: Separation, tests: int) -> Finding | None:
    column = styles.MEASURES.index(name)
    values = bench.survey.measures[:, column]
    files = bench.files_where(values > apart.cut, values)
    own = [file for file in bench.classes[label] if values[bench.row[file]] > apart.cut]
    if len(others := bench.others(label, frozenset(files))) < FEWEST_PHOTOS:
        return None
    if styles.family(name) == "tint" and not _reaches_the_rim(bench, name, own[:DONORS], others):
        return None
    cue: Frame | Restyle = Frame(own[:DONORS])
    if name != styles.FRAME:
        tries = others[:CALIBRATING_PHOTOS]
        cues = [_as_strong(bench, one, column, own, tries) for one in styles.neighbours(name)]
        cue = max(cues, key=lambda one: bench.pull(one, label, tries)) if len(cues) > 1 else cues[0]
        name, tests = cue.style, tests * len(cues)
    if not (trial := bench.trial(cue, label, others, tests=tests)) or not trial.effect.turns_some:
        return None
    style, title = styles.STYLES.get(name), readable(label)
    words = style.words if style else "have a plain frame"
    may_be_natural = apart.gap < FOREIGN_GAP or bool(
        style and style.may_be_the_object and not _is_beyond_the_object(bench, label)
    )
    if may_be_natural and not trial.effect.shows_dependence:
        return None
    is_problem = trial.effect.shows_dependence and not may_be_natural
    text = f"The model takes photos that {words} for {title}."
    if not is_problem:
        text = f"Photos that {words} look more like {title} to the model. Is that natural for the class?"
    reason = f"{apart.own:.0%} of the photos of {title} {words}, and {apart.others:.0%} of the others"
    return Finding(
        finding_id("whole-image", label, styles.family(name)),
        "whole-image",
        "problem" if is_problem else "look",
        [label],
        text,
        trial.effect.sentence(title),
        dict.fromkeys(files, Concerned()),
        trial.effect.excess,
        [reason],
        trial.effect,
        cue,
        trial.examples,
    )


def _is_beyond_the_object(bench: Bench, label: str) -> bool:
    return bench.objects.is_known(label) and not bench.objects.fills_the_photo(label)


def _as_strong(bench: Bench, name: str, column: int, own: list[str], files: list[str]) -> Restyle:
    """The strength at which other photos measure as the class's `own` do."""
    style = styles.STYLES[name]
    photos = [
        bench.photo(file) if style.of_the_file else Image.fromarray(bench.pixels(file)) for file in files
    ]

    def measured(strength: float) -> float:
        changed = [style.change(photo, strength) for photo in photos]
        views = [bench.render(photo) if style.of_the_file else np.asarray(photo) for photo in changed]
        found = (one[column] for one in map(styles.measures, views, map(blockiness, changed)))
        return float(np.median([*(map(style.gauge, views) if style.gauge else found)]))

    if style.gauge:
        wanted = np.median([*map(style.gauge, map(bench.pixels, own[:DONORS]))])
    else:
        wanted = np.median(bench.survey.measures[[bench.row[file] for file in own], column])
    strengths = styles.STRENGTHS.tolist()
    return Restyle(name, strengths[bisect_left(strengths, wanted, hi=len(strengths) - 1, key=measured)])


@analysis(exported=False)
def source_findings(study: Study, bench: Bench, label: str) -> Outcome:
    sign = bench.sources.telling_sign(is_own := bench.is_in(label))
    if sign is None or sign.chance * sources.TESTS * len(bench.targets) > FALSE_ALARM_RATE:
        return Outcome()
    files, title, facts = bench.files_where(sign.has), readable(label), bench.survey.facts
    like, unlike = (
        [facts[row] for row in np.flatnonzero(rows)[:DONORS]] for rows in (sign.has & is_own, ~sign.has)
    )
    reason = (
        f"{sign.has[is_own].mean():.0%} of the files of {title} {sign.words}, "
        f"and {sign.has[~is_own].mean():.0%} of the others"
    )
    finding = Finding(
        finding_id("source", label),
        "source",
        "look",
        [label],
        f"Files that {sign.words} are mostly of {title}. Do they come from a source of their own?",
        "Saving other photos that way did not change the model's answers, but a source leaves "
        "other traces too.",
        dict.fromkeys(files, Concerned()),
        sign.gap / 10,
        [reason],
    )
    cue, others = Resave(like, unlike), bench.others(label, frozenset(files))
    if len(others) < FEWEST_PHOTOS:
        return Outcome([replace(finding, size="There are too few other photos to try it on.")])
    if not (trial := bench.trial(cue, label, others, tests=1)):
        return Outcome([finding])
    effect = trial.effect
    finding = replace(finding, size=effect.sentence(title), effect=effect, cue=cue, examples=trial.examples)
    if effect.shows_dependence:
        text = f"The model takes files that {sign.words} for {title}."
        finding = replace(finding, level="problem", text=text, weight=effect.excess)
    return Outcome([finding])
