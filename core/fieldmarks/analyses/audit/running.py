"""The audit: every test on every class, the quick ones first, with each finding stored as it arrives."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from fieldmarks.analyses.audit.backgrounds import background_findings
from fieldmarks.analyses.audit.bench import FEWEST_PHOTOS, Bench, Outcome, audit_state
from fieldmarks.analyses.audit.duplicates import duplicate_findings
from fieldmarks.analyses.audit.errors import error_findings, failing_class, held_out
from fieldmarks.analyses.audit.labels import label_findings
from fieldmarks.analyses.audit.listing import with_all_photos
from fieldmarks.analyses.audit.marks import mark_findings
from fieldmarks.analyses.audit.whole_image import source_findings, style_findings
from fieldmarks.analyses.concepts import GroupedRun, grouped_run
from fieldmarks.analyses.map_kinds import first_recipe
from fieldmarks.analyses.selection import FIRST_SAMPLE, Selection, last_selection
from fieldmarks.audit.findings import SHORTCUTS, Finding, Gap, Kind
from fieldmarks.audit.joining import joined_across_classes, without_echoes
from fieldmarks.concepts.recipe import RECIPES
from fieldmarks.errors import UnsupportedModelError
from fieldmarks.models.helpers import ENCODER
from fieldmarks.study.model import classifier_of
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.parallel import each_batch, feeding_gpus, is_spread
from fieldmarks.tasks.session import IDLE

MANY_PHOTOS = 1000  # from which starting more processes pays
SHOWING_SHARE = 0.05  # of the audit's time, that may go into showing its findings so far
_worker_bench: dict[object, Bench] = {}


@dataclass(frozen=True)
class Audit:
    findings: list[Finding] = field(default_factory=list)  # the worst first
    gaps: list[Gap] = field(default_factory=list)
    photos: int = 0
    classes: int = 0  # that were tested for shortcuts
    held_out: int = 0


def _shown(study: Study, found: Audit) -> Iterator[str]:
    for finding in found.findings:
        yield from finding.shown_files


@analysis("Audit the model", IDLE, reads=audit_state, shows=_shown)
def model_audit(study: Study) -> Audit:
    is_long = len(study.catalogue.labels) >= MANY_PHOTOS
    with feeding_gpus(study.session.device) if is_long else nullcontext():
        return _audited(study, None)


@analysis("Audit {label}", reads=audit_state, shows=_shown)
def class_audit(study: Study, label: str) -> Audit:
    """The same tests, for one class."""
    return _audited(study, label)


@analysis(maker="nobody", reads=audit_state, exported=False)
def audit_so_far(study: Study) -> Audit:
    return Audit()


def _audited(study: Study, only: str | None) -> Audit:
    study = study.with_session(replace(study.session, is_exploring=False))
    try:
        classifier_of(study).neuron_layers  # noqa: B018
    except UnsupportedModelError as error:
        return Audit(gaps=[Gap(None, str(error))])
    bench = Bench(study)
    labels = [
        one for one in bench.targets if len(bench.classes[one]) >= FEWEST_PHOTOS and only in (None, one)
    ]
    outcomes = [Outcome(gaps=list(_gaps(bench, labels, only)))]

    def assembled() -> Audit:
        findings = [
            one for outcome in outcomes for one in outcome.findings if only is None or only in one.labels
        ]
        findings = sorted(
            joined_across_classes(without_echoes(findings, len(bench.row))), key=lambda finding: finding.rank
        )
        held = sum(len(held_out(bench, label)) for label in labels)
        return Audit(
            findings,
            _merged([gap for one in outcomes for gap in one.gaps]),
            len(bench.row),
            len(labels),
            held,
        )

    has_news, shown_again = False, 0.0

    def add(outcome: Outcome) -> None:
        nonlocal has_news, shown_again
        outcomes.append(outcome)
        has_news |= bool(outcome.findings) and only is None
        if has_news and (started := time.monotonic()) >= shown_again:
            audit_so_far.put(assembled(), study)
            # Showing rewrites all findings, so it gets rarer as they grow.
            has_news, shown_again = False, started + (time.monotonic() - started) / SHOWING_SHARE

    failing = {label: one for label in labels if (one := failing_class(bench, label))}
    add(Outcome([*failing.values()]))
    if bench.row:
        add(duplicate_findings(study, bench))
        add(label_findings(study, bench))
    for outcome in _each_class(bench, labels):
        add(outcome)
    marks = [one for outcome in outcomes for one in outcome.findings if one.kind == "mark"]
    listed = {mark.id: mark for mark in with_all_photos(bench, marks)}
    outcomes[:] = [replace(one, findings=[listed.get(f.id, f) for f in one.findings]) for one in outcomes]
    known = [
        finding
        for finding in assembled().findings
        if finding.kind in SHORTCUTS and finding.level == "problem"
    ]
    for label in study.session.whole_steps(
        "Grouping the mistakes",
        [label for label in labels if study.catalogue.classes and label not in failing],
    ):
        add(error_findings(bench, _concepts(bench, label), [one for one in known if label in one.labels]))
    return replace(found := assembled(), findings=[*map(bench.with_sizes, found.findings)])


def _each_class(bench: Bench, labels: list[str]) -> Iterator[Outcome]:
    study, stage = bench.study, "Testing each class"
    if len(labels) > 1 and is_spread(study):
        return each_batch(study, stage, _in_worker, [[label] for label in labels], bench.key)
    return (_shortcuts(study, bench, label) for label in study.session.whole_steps(stage, labels))


def _in_worker(study: Study, labels: list[str], key: str) -> Outcome:
    """A worker sets up its bench once for an audit, from the stored survey."""
    where = (study.id, study.scope, study.session.store.folder, key)
    if (bench := _worker_bench.get(where)) is None:
        _worker_bench.clear()
        bench = _worker_bench[where] = Bench(
            Study(study.id, study.record, replace(study.session, is_exploring=False))
        )
    return _shortcuts(bench.study, bench, *labels)


@analysis(exported=False)
def _shortcuts(study: Study, bench: Bench, label: str) -> Outcome:
    marks = mark_findings(bench, _concepts(bench, label))
    if not bench.others(label):
        return marks
    parts = [marks, style_findings(study, bench, label)]
    parts += [source_findings(study, bench, label)] if study.catalogue.classes else []
    parts.append(background_findings(study, bench, label, [one for part in parts for one in part.findings]))
    return Outcome(
        [one for part in parts for one in part.findings], [one for part in parts for one in part.gaps]
    )


def _concepts(bench: Bench, label: str) -> GroupedRun:
    study, (recipe, grouping) = bench.study, RECIPES["default"]
    limit = FIRST_SAMPLE if len(bench.classes[label]) > FIRST_SAMPLE else None
    result = grouped_run(study, selection := Selection(label, bench.targets[label], limit, recipe), grouping)
    if first_recipe(study).name == "default" and not last_selection(study, label):
        last_selection.put(selection, study, label)
    return result


def _gaps(bench: Bench, labels: list[str], only: str | None) -> Iterator[Gap]:
    catalogue = bench.study.catalogue
    if left := [label for label in bench.classes if label not in labels and only in (None, label)]:
        yield Gap(None, f"They have under {FEWEST_PHOTOS} photos, or no output of the model.", left)
    if unreadable := len(catalogue.labels) - len(bench.row):
        yield Gap(None, f"{unreadable:,} of the photos can't be read.")
    if alone := [label for label in labels if len(bench.others(label)) < FEWEST_PHOTOS]:
        why = f"Under {FEWEST_PHOTOS} photos of other classes could be given their cues."
        yield from (Gap(kind, why, alone) for kind in SHORTCUTS)
    if not catalogue.classes:
        yield from (Gap(kind, "The photos have no labels.") for kind in ("source", "errors"))
    elif catalogue.splits == ["train"]:
        yield Gap("errors", "All photos are training photos.")
    if not catalogue.splits:
        yield Gap(
            "duplicates", "The photos have no splits, so only copies under different labels were sought."
        )
    if not ENCODER.local_folder():
        why = (
            "One that differs in each photo and stays on the object is only known by the image-text "
            "encoder, which is not at hand."
        )
        yield Gap("mark", why)


def _merged(gaps: list[Gap]) -> list[Gap]:
    labels: dict[tuple[Kind | None, str], list[str]] = defaultdict(list)
    for gap in gaps:
        labels[gap.kind, gap.why] += gap.labels
    return [Gap(*key, own) for key, own in labels.items()]
