"""What a comparison of two models shows: in words, as JSON, and as one HTML file."""

from dataclasses import asdict, dataclass
from datetime import date
from importlib.metadata import version
from typing import Any

from fieldmarks.analyses.audit.review import Review
from fieldmarks.analyses.photos import picture
from fieldmarks.analyses.repair.proof import Proof, Retrial
from fieldmarks.analyses.repair.reliance import Reliance, later_concepts
from fieldmarks.audit.findings import SHORTCUTS, Finding
from fieldmarks.drawing import data_url, fitted_size
from fieldmarks.models.outputs import readable
from fieldmarks.reports.audit import finding_card
from fieldmarks.reports.findings import shot_caption, shot_picture
from fieldmarks.reports.html import concept_picture
from fieldmarks.reports.templates import render
from fieldmarks.study.study import Study

SHOWN_CHANGES, LISTED_ACCURACIES = 8, 24


@dataclass(frozen=True)
class Conclusion:
    is_fix: bool
    headline: str
    accuracy: str


def conclusion(proof: Proof, later: Study, moved: list[Finding] | None = None) -> Conclusion:
    """A repair is judged by the cues that it was to take out, another model by all. None may get worse."""
    aims = later.record.origin.findings if later.record.origin else None
    verdicts = [
        one.verdict
        for one in proof.retrials
        if one.verdict == "worse" or (one.finding in aims if aims else one.is_problem)
    ]
    (before, after), change = proof.accuracy, proof.accuracy_change
    accuracy = (
        f"Accuracy on {proof.judged:,} held-out photos goes from {before:.0%} to {after:.0%} "
        f"(95% interval of the change: {100 * change.low:+z.0f} to {100 * change.high:+z.0f} points)."
    )
    is_gone = bool(verdicts) and set(verdicts) == {"fixed"}
    cue, are = ("cue", "is") if len(verdicts) == 1 else ("cues", "are")
    if not verdicts:
        is_fix = change.low > 0
        headline = (
            "More accurate" if is_fix else "Less accurate" if proof.costs_accuracy else "No clear change"
        )
        return Conclusion(is_fix and not moved, headline, accuracy)
    if is_gone:
        cost = f", but it costs {-100 * change.mean:.0f} points of accuracy" if proof.costs_accuracy else ""
        cost = cost or (", but the model has a new shortcut" if moved else "")
        headline = (
            f"The {cue} {are} gone{cost}" if cost else f"Fixed: the model no longer depends on the {cue}"
        )
        return Conclusion(not cost, headline, accuracy)
    if "worse" in verdicts:
        return Conclusion(False, "Not fixed: the model depends on a cue more than before", accuracy)
    if {"fixed", "reduced"} & set(verdicts):
        return Conclusion(False, f"Partly fixed: the model depends on the {cue} less", accuracy)
    unshown = "Not proven: too few held-out photos show the dependence"
    return Conclusion(
        False,
        "Not fixed: the dependence has not clearly changed" if "unchanged" in verdicts else unshown,
        accuracy,
    )


def retrial_text(retrial: Retrial) -> str:
    if (found := retrial.dependence) is None:
        return "Too few held-out photos have this cue, or could be given it."
    return (
        f"It changed the answer for {found.before:.0%} of {found.photos} held-out photos, and now does for "
        f"{found.after:.0%}. In brackets are 95% intervals."
    )


def caveats(proof: Proof) -> list[str]:
    found = []
    if proof.is_seeded:
        found.append(
            "The photos have no test split, so a random part is held out. Our repair never sees it, but the "
            "training of either model may have."
        )
    if proof.costs_accuracy:
        found.append("These photos still have the cue, so a model that used it had an advantage on them.")
    if count := len(proof.uncovered):
        others = "other problem" if count == 1 else f"{count:,} other problems, such as this"
        found.append(f"The proof says nothing on the audit's {others}: {proof.uncovered[0]}")
    if proof.unchecked_outputs:
        found.append(
            f"{proof.unchecked_outputs:,} of the model's outputs have no photos here, and were not checked."
        )
    return found


def new_problems(earlier: Review, later: Review, proof: Proof) -> list[Finding]:
    """A cue that was fixed excuses nothing of its kind in the later model."""
    fixed = {retrial.finding for retrial in proof.retrials if retrial.verdict == "fixed"}
    standing = [one for one in earlier.problems if one.id not in fixed]
    known = {(one.kind, label) for one in (*standing, *earlier.dismissed) for label in one.labels}
    return [
        one
        for one in later.problems
        if one.kind in SHORTCUTS and not known >= {(one.kind, own) for own in one.labels}
    ]


def accuracy_rows(proof: Proof) -> list[tuple[str, ...]]:
    """Among many, those that changed most."""
    largest = sorted(proof.accuracies, key=lambda one: -abs(one.after - one.before))[:LISTED_ACCURACIES]
    return [
        (readable(one.label), one.split, f"{one.photos:,}", f"{one.before:.0%}", f"{one.after:.0%}")
        for one in proof.accuracies
        if one in largest
    ]


def describe_proof(proof: Proof, later: Study, moved: list[Finding] | None) -> dict[str, Any]:
    """`moved` is None until the later model has been audited."""
    found = conclusion(proof, later, moved)
    return {
        "is_fix": found.is_fix,
        "summary": f"{found.headline}. {found.accuracy}",
        "study": later.id,
        "findings": [
            {
                "id": one.finding,
                "text": one.text,
                **(asdict(one.dependence) if one.dependence else {}),
                "verdict": one.verdict,
            }
            for one in proof.retrials
        ],
        "accuracy": {
            "photos": proof.judged,
            "before": proof.accuracy[0],
            "after": proof.accuracy[1],
            "change": asdict(proof.accuracy_change),
        },
        "by_class": [*map(asdict, proof.accuracies)],
        "now_wrong": proof.lost,
        "now_right": proof.gained,
        "new_problems": None if moved is None else [finding.text for finding in moved],
        "caveats": caveats(proof),
    }


def render_proof(study: Study, later: Study, proof: Proof, moved: list[Finding]) -> str:
    def plain(file: str) -> tuple[str, str]:
        photo = picture(study, file)
        return data_url(photo.resize(fitted_size(photo))), readable(study.catalogue.labels[file][0])

    def answers(retrial: Retrial) -> list[tuple[str, str]]:
        return [
            (
                data_url(shot_picture(one.before)),
                f"{shot_caption(study, one.before)} → {shot_caption(later, one.after)}",
            )
            for one in retrial.examples
        ]

    def covers(one: Reliance) -> list[tuple[str, str]]:
        best = [concept.exemplars[0][0] for concept in one.result.found.concepts]
        return [
            (data_url(concept_picture(later, one.result, n, best[n])), words)
            for n, words in one.captions.items()
        ]

    reliance = later_concepts(study, later, proof).items()
    changes = {"Now wrong": proof.lost, "Now right": proof.gained}
    return render(
        "proof.html",
        before=study.record,
        after=later.record,
        conclusion=conclusion(proof, later, moved),
        caveats=caveats(proof),
        retrials=[(one, retrial_text(one), answers(one)) for one in proof.retrials],
        accuracies=accuracy_rows(proof),
        changes=[
            (title, len(files), [*map(plain, files[:SHOWN_CHANGES])])
            for title, files in changes.items()
            if files
        ],
        concepts=[(one.title(label), covers(one)) for label, one in reliance],
        cards=[finding_card(later, finding) for finding in moved],
        version=version("fieldmarks"),
        today=date.today(),
    )
