"""Likely wrong labels: the other photos vote, and the object finder gives a second opinion."""

from collections import defaultdict

import numpy as np

from fieldmarks.analyses.audit.bench import FEWEST_PHOTOS, Bench, Outcome
from fieldmarks.analyses.audit.objects import looks_of
from fieldmarks.audit.findings import Concerned, Finding, Gap, finding_id
from fieldmarks.audit.voting import neighbour_shares, votes
from fieldmarks.models.outputs import readable
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis

# Set on the tuning half of benchmarks/audit.py.
SUSPECT_LEAD = -0.05  # of the likeliest other class; the second opinion sorts these out
LONE_LEAD = 0.3  # without a second opinion
NEIGHBOURS, AGREEING = 7, 0.7
TOLD_APART = 0.83  # the share of two classes that a witness must get right to be heard on them
FEWEST_FOR_A_PROBLEM = 3


@analysis(exported=False)
def label_findings(study: Study, bench: Bench) -> Outcome:
    classes = {label: files for label, files in bench.classes.items() if len(files) >= FEWEST_PHOTOS}
    if not study.catalogue.classes or study.catalogue.has_several_labels or len(classes) < 2:
        why = f"It takes two classes of {FEWEST_PHOTOS} labelled photos, with one label to a photo."
        return Outcome(gaps=[Gap("labels", why)])
    labels, files = list(classes), [file for own in classes.values() for file in own]
    given = np.repeat(np.arange(len(labels)), [len(own) for own in classes.values()])
    rivals, leads = votes(bench.survey.embeddings[[bench.row[file] for file in files]], given)
    suspects, why_alone = defaultdict(list), bench.objects.why_no_finder
    for row in np.argsort(-leads)[: (leads > (LONE_LEAD if why_alone else SUSPECT_LEAD)).sum()]:
        suspects[given[row], rivals[row]].append(files[row])
    wrong: dict[str, dict[str, Concerned]] = defaultdict(dict)
    unheard = set()
    for (own, rival), some in study.session.steps("Checking the labels", list(suspects.items())):
        label, other = labels[own], labels[rival]
        if why_alone:
            agreed = some if (leads[np.isin(given, (own, rival))] < 0).mean() >= TOLD_APART else None
        else:
            agreed = _confirmed(bench, label, other, some)
        unheard |= {label} if agreed is None else set()
        wrong[label] |= dict.fromkeys(agreed or (), Concerned(likely_label=other))
    gaps = [Gap("labels", "They look too much like another class to say.", sorted(unheard))] * bool(unheard)
    gaps += [Gap("labels", f"No second opinion was had. {why_alone}")] * bool(why_alone)
    return Outcome(
        [_finding(bench, label, photos, not why_alone) for label, photos in wrong.items() if photos], gaps
    )


def _confirmed(bench: Bench, label: str, other: str, suspects: list[str]) -> list[str] | None:
    """None if the finder can't tell the two classes apart."""
    own, theirs = (bench.objects.parted(one).looks for one in (label, other))
    known, is_rival = np.concatenate([own, theirs]), np.arange(len(own) + len(theirs)) >= len(own)
    if ((neighbour_shares(known, known, is_rival, NEIGHBOURS) > 0.5) == is_rival).mean() < TOLD_APART:
        return None
    shares = neighbour_shares(
        looks_of(bench.study, suspects, bench.objects.parted(label)), known, is_rival, NEIGHBOURS
    )
    return [file for file, share in zip(suspects, shares, strict=True) if share >= AGREEING]


def _finding(bench: Bench, label: str, photos: dict[str, Concerned], is_confirmed: bool) -> Finding:
    title, count = readable(label), len(photos)
    likely = sorted({readable(one.likely_label or "") for one in photos.values()})
    rivals = " or ".join(likely) if len(likely) <= 2 else "other classes"
    learned = sum(bench.finds(file, label) for file in photos) if label in bench.targets else 0
    agrees = f"agrees with the label in {learned or 'none'} of them"
    if count == 1:
        agrees = "agrees with the label" if learned else "doubts the label too"
    is_problem = is_confirmed and count >= FEWEST_FOR_A_PROBLEM
    text = f"{count} photos labelled {title} look like {rivals}."
    if not is_problem:
        text = (
            f"{text} Are their labels right?"
            if count > 1
            else f"One photo labelled {title} looks like {rivals}. Is its label right?"
        )
    return Finding(
        finding_id("labels", label),
        "labels",
        "problem" if is_problem else "look",
        [label],
        text,
        f"That is {count / len(bench.classes[label]):.0%} of the class. The model {agrees}.",
        photos,
        count / len(bench.classes[label]),
    )
