"""Mistakes on held-out photos: classes that mostly fail, and groups that share a concept or lack one."""

from collections import Counter

import numpy as np

from fieldmarks.analyses.audit.bench import Bench, Outcome
from fieldmarks.analyses.classes import taken_for
from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.presence import search_classes
from fieldmarks.analyses.targets import named_target
from fieldmarks.audit.effects import FALSE_ALARM_RATE
from fieldmarks.audit.findings import Concerned, Finding, finding_id
from fieldmarks.audit.separation import association
from fieldmarks.models.outputs import readable
from fieldmarks.statistics import share_estimate

FEWEST_MISTAKES, MOST_PHOTOS = 4, 150  # of a class's mistakes, and of its other photos
# Set on the tuning half of benchmarks/audit.py. Mistakes lack the class's best concept as a matter of course,
# so a group is a problem only if it is large, mostly fails, and the rest of the class hardly does.
PROBLEM_MISTAKES, PROBLEM_RATE, OTHER_RATE = 6, 0.5, 0.15
FAILING = 0.5  # a class is mostly wrong if the whole 95% interval of its accuracy lies below this


def held_out(bench: Bench, label: str) -> list[str]:
    """Without splits, that is all that can be said of any photo."""
    split_of = bench.study.catalogue.split_of
    return [file for file in bench.classes[label] if split_of[file] != "train"]


def failing_class(bench: Bench, label: str) -> Finding | None:
    """Without this, a model whose outputs are paired with the wrong classes would seem to have no problem."""
    files = held_out(bench, label) or bench.classes[label]
    wrong = [file for file in files if not bench.finds(file, label)]
    accuracy = share_estimate(len(files) - len(wrong), len(files))
    if accuracy.high >= FAILING or not named_target(bench.study, label):
        return None
    photos = _mistaken(bench, label, wrong)
    rival, count = Counter(one.taken_for for one in photos.values()).most_common(1)[0]
    return Finding(
        finding_id("errors", label),
        "errors",
        "problem",
        [label],
        f"The model gets most photos of {readable(label)} wrong"
        + (f", and takes them for {readable(str(rival))}." if 2 * count > len(wrong) else "."),
        f"It is right in {accuracy.mean:.0%} of {len(files)} (95% interval {accuracy.low:.0%} to "
        f"{accuracy.high:.0%}). If it did better in training, check the order of the class names and the "
        "preprocessing first: the other tests of this class rest on them.",
        photos,
        1 - accuracy.mean,
    )


def _mistaken(bench: Bench, label: str, files: list[str]) -> dict[str, Concerned]:
    study, names = bench.study, bench.study.record.outputs.names
    found = (
        taken_for(study, file, bench.survey.outputs[bench.row[file]], bench.targets[label]) for file in files
    )
    return {
        file: Concerned(taken_for="nothing" if output is None else names[output])
        for file, output in zip(files, found, strict=True)
    }


def error_findings(bench: Bench, result: GroupedRun, shortcuts: list[Finding]) -> Outcome:
    """A group can also be those that lack the cue of one of the class's `shortcuts`."""
    study, selection = bench.study, result.run.selection
    label, held = selection.label, held_out(bench, selection.label)
    wrong = [file for file in held if not bench.finds(file, label)][:MOST_PHOTOS]
    right = [file for file in held if bench.finds(file, label)]
    if len(wrong) < FEWEST_MISTAKES or not right:
        return Outcome()
    files = wrong + right[:MOST_PHOTOS]
    presences = search_classes(study, selection, result.grouping, {label: files})
    things = [(f"the {_CUES[one.kind]}", one.files, one.regions) for one in shortcuts if one.is_complete]
    things += [
        ("this concept", found[label].files, result.sketches(concept))
        for concept, found in enumerate(presences)
        if found[label].searchable
    ]
    fails, groups = np.arange(len(files)) < len(wrong), []
    for name, having, regions in things:
        has = np.isin(files, having)
        groups += [
            (association(group, fails), f"{verb} {name}", group, regions)
            for verb, group in (("lack", ~has), ("have", has))
        ]
    if not groups:
        return Outcome()
    chance, words, group, regions = min(groups, key=lambda entry: entry[0])
    if chance * len(groups) * len(bench.targets) > FALSE_ALARM_RATE:
        return Outcome()
    # Each right answer that was looked at stands for several, if there were more.
    weights = np.where(
        fails,
        sum(not bench.finds(file, label) for file in held) / len(wrong),
        max(1, len(right) / MOST_PHOTOS),
    )
    inside, outside = (float(np.average(fails[rows], weights=weights[rows])) for rows in (group, ~group))
    mistakes, title = (
        [file for file, chosen in zip(files, group & fails, strict=True) if chosen],
        readable(label),
    )
    is_problem = len(mistakes) >= PROBLEM_MISTAKES and inside >= PROBLEM_RATE and outside <= OTHER_RATE
    interval = share_estimate(inside * group.sum(), int(group.sum()))
    finding = Finding(
        finding_id("errors", label),
        "errors",
        "problem" if is_problem else "look",
        [label],
        f"The model gets {title} wrong in photos that {words}."
        + ("" if is_problem else " Are such photos common in use?"),
        f"It fails on {inside:.0%} of those (95% interval {interval.low:.0%} to "
        f"{interval.high:.0%}), and on {outside:.0%} of the class's others.",
        _mistaken(bench, label, mistakes),
        len(mistakes) / len(held),
        regions=dict(list(regions.items())[:16]),
        is_complete=len(wrong) < MOST_PHOTOS,
    )
    return Outcome([finding])


_CUES = {
    "mark": "mark",
    "background": "usual surroundings",
    "whole-image": "class's usual look",
    "source": "usual source",
}
