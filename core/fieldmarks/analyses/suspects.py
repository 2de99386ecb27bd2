"""A class's concepts beside the audit's findings."""

from dataclasses import dataclass, replace

from fieldmarks.analyses.audit.review import Review, is_about, review
from fieldmarks.analyses.audit.running import class_audit, model_audit
from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.shortcuts import Shortcuts
from fieldmarks.audit.findings import Finding
from fieldmarks.study.study import Study


@dataclass(frozen=True)
class Suspects:
    review: Review
    findings: list[Finding]  # the class's
    by_concept: dict[int, Finding]

    def ranked(self, tested: Shortcuts) -> Shortcuts:
        """With each concept's finding, the likeliest shortcut first."""
        linked = (replace(one, finding=self.by_concept.get(one.concept)) for one in tested.ranking)
        return Shortcuts(sorted(linked, key=lambda evidence: evidence.rank))


def stored_suspects(study: Study, result: GroupedRun) -> Suspects | None:
    audit = model_audit.stored(study) or class_audit.stored(study, result.run.selection.label)
    if audit is None:
        return None
    label, reviewed = result.run.selection.label, review(study, audit)
    found = [finding for finding in reviewed.of(label) if finding.id not in reviewed.raised]
    sketches = [result.sketches(concept) for concept in range(len(result.found.concepts))]
    by_concept = {n: one for one in found[::-1] for n, heats in enumerate(sketches) if is_about(one, heats)}
    return Suspects(reviewed, found, by_concept)


def suspects(study: Study, result: GroupedRun) -> Suspects | None:
    """The class is audited if it has to be. None for an export that holds no audit."""
    if not (study.is_exported or model_audit.stored(study)):
        class_audit(study, result.run.selection.label)
    return stored_suspects(study, result)
