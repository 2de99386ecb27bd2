"""Groups of mistakes that share a concept or lack one, on held-out photos."""

import numpy as np

from fieldmarks.analyses.audit.bench import Bench, Outcome
from fieldmarks.analyses.classes import taken_for
from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.presence import search_classes
from fieldmarks.audit.effects import FALSE_ALARM_RATE
from fieldmarks.audit.findings import Concerned, Finding, finding_id
from fieldmarks.audit.separation import association
from fieldmarks.models.outputs import readable
from fieldmarks.statistics import share_estimate

FEWEST_MISTAKES, MOST_PHOTOS = 4, 150  # of a class's mistakes, and of its other photos
# Set on the tuning half of benchmarks/audit.py. Mistakes lack the class's best concept as a matter of course,
# so a group is a problem only if it is large, mostly fails, and the rest of the class hardly does.
PROBLEM_MISTAKES, PROBLEM_RATE, OTHER_RATE = 6, 0.5, 0.15


def held_out(bench: Bench, label: str) -> list[str]:
    """Without splits, that is all that can be said of any photo."""
    split_of = bench.study.catalogue.split_of
    return [file for file in bench.classes[label] if split_of[file] != "train"]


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
    interval, names = share_estimate(inside * group.sum(), int(group.sum())), study.record.outputs.names
    outputs = {
        file: taken_for(study, file, bench.survey.outputs[bench.row[file]], selection.target)
        for file in mistakes
    }
    finding = Finding(
        finding_id("errors", label),
        "errors",
        "problem" if is_problem else "look",
        [label],
        f"The model gets {title} wrong in photos that {words}."
        + ("" if is_problem else " Are such photos common in use?"),
        f"It fails on {inside:.0%} of those (95% interval {interval.low:.0%} to "
        f"{interval.high:.0%}), and on {outside:.0%} of the class's others.",
        {
            file: Concerned(taken_for="nothing" if output is None else names[output])
            for file, output in outputs.items()
        },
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
