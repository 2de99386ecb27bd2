"""The commands that audit a model, repair it, and compare it with another."""

from argparse import Namespace
from pathlib import Path

from fieldmarks import api
from fieldmarks.analyses.repair.checkpoints import require_free
from fieldmarks.analyses.repair.repairing import default_findings, later_study
from fieldmarks.cli.common import Outcome, opened_study, table
from fieldmarks.errors import FieldmarksError
from fieldmarks.reports import findings, proof


def audit(arguments: Namespace) -> Outcome:
    with api.workers(arguments.workers, dask=arguments.dask):
        found = opened_study(arguments).audit()
    for id in arguments.confirm:
        found.confirm(id)
    for id in arguments.dismiss:
        found.dismiss(id)
    if arguments.out:
        found.report(arguments.out)
    lines = [f"{findings.headline(found.review)}."]
    for one in found.findings:
        for suffix in ("csv", "json") if arguments.photos else ():
            found.write_photos(one, Path(arguments.photos, f"{one.id}.{suffix}"))
        counts = "; ".join(f"{name}: {count}" for name, count in findings.prevalence_lines(found.study, one))
        details = (one.text, f"{one.size} {findings.reason_text(one)}", counts)
        lines += ["", f"{one.level.upper()}  {one.id}", *(f"  {line}" for line in details)]
    lines += ["", findings.coverage_text(found.study, found.review)]
    lines += [f"Not tested. {findings.gap_text(gap)}" for gap in found.not_tested]
    status = int(arguments.strict and bool(found.problems))
    return Outcome(found.as_dict(), table([line] for line in lines), status)


def repair(arguments: Namespace) -> Outcome:
    if not (arguments.out or arguments.data):
        raise FieldmarksError("Give --out for a repaired checkpoint, or --data for the corrected data set.")
    for path in filter(None, (arguments.out, arguments.data)):
        require_free(Path(path))
    study = opened_study(arguments)
    ids = arguments.findings or default_findings(study.audit().review)
    if arguments.data:
        study.export_corrected(arguments.data, ids)
    if not arguments.out:
        return Outcome({"data": arguments.data}, f"Wrote {arguments.data}")
    repaired = study.repair(ids, wrong_labels=arguments.wrong_labels)
    repaired.save(arguments.out)
    outcome = _compared(repaired, arguments)
    return Outcome({**outcome.data, "file": arguments.out}, f"{outcome.text}\nWrote {arguments.out}")


def compare(arguments: Namespace) -> Outcome:
    study = opened_study(arguments)
    return _compared(study.compare(api.OpenStudy(later_study(study.study, arguments.later))), arguments)


def _compared(comparison: api.Comparison, arguments: Namespace) -> Outcome:
    if arguments.report:
        comparison.report(arguments.report)
    data = comparison.as_dict()
    lines = [data["summary"], *data["caveats"]]
    for one in comparison.proof.retrials:
        lines += [
            "",
            f"{one.verdict.upper()}  {one.finding}",
            f"  {one.text}",
            f"  {proof.retrial_text(one)}",
        ]
    lines += ["", *(f"New: {text}" for text in data["new_problems"] or ())]
    if data["new_problems"] is None:
        lines.append("The new model may have moved to another shortcut. --report audits it.")
    accuracies = table(
        [("class", "split", "photos", "before", "after"), *proof.accuracy_rows(comparison.proof)]
    )
    return Outcome(data, table([line] for line in lines) + f"\n\n{accuracies}")
