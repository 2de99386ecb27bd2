"""What a later model relies on in the classes whose cues were tried."""

from dataclasses import dataclass

from fieldmarks.analyses.audit.review import full_review, is_about
from fieldmarks.analyses.concepts import GroupedRun, grouped_run
from fieldmarks.analyses.map_kinds import first_recipe
from fieldmarks.analyses.repair.proof import Proof
from fieldmarks.analyses.selection import FIRST_SAMPLE, select
from fieldmarks.concepts.recipe import RECIPES
from fieldmarks.models.outputs import readable
from fieldmarks.statistics import percent
from fieldmarks.study.study import Study

SHOWN_CLASSES, SHOWN_CONCEPTS = 4, 8


@dataclass(frozen=True)
class Reliance:
    result: GroupedRun
    captions: dict[int, str]  # of the concepts to show, in their order
    sees_a_fixed_cue: bool  # its concept is not among those

    def title(self, label: str) -> str:
        also = ". It still sees the cue too, which no longer decides." if self.sees_a_fixed_cue else ""
        return f"Its concepts for {readable(label)}{also}"


def later_concepts(study: Study, later: Study, proof: Proof) -> dict[str, Reliance]:
    verdicts = {retrial.finding: retrial.verdict for retrial in proof.retrials if retrial.is_problem}
    findings = [finding for finding in full_review(study).findings if finding.id in verdicts]
    recipe, grouping = RECIPES[first_recipe(later).name]
    found = {}
    for label in list(dict.fromkeys(finding.labels[0] for finding in findings))[:SHOWN_CLASSES]:
        result = grouped_run(
            later, select(later, label, target=None, limit=FIRST_SAMPLE, recipe=recipe), grouping
        )
        concepts = result.found.concepts[:SHOWN_CONCEPTS]
        # Maps show what speaks for a class, also where as much now speaks against it.
        gone = [one for one in findings if verdicts[one.id] == "fixed" and label in one.labels]
        idle = [n for n in range(len(concepts)) if any(is_about(one, result.sketches(n)) for one in gone)]
        captions = {
            n: f"{percent(one.share)} of the relevance" for n, one in enumerate(concepts) if n not in idle
        }
        found[label] = Reliance(result, captions, bool(idle))
    return found
