"""From findings to a new checkpoint, which opens as a study that knows its parent."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from fieldmarks.analyses.audit.bench import Bench, audit_state
from fieldmarks.analyses.audit.review import Review, full_review
from fieldmarks.analyses.classes import summarise_classes
from fieldmarks.analyses.repair.examples import counter_examples, cue_among
from fieldmarks.analyses.repair.parts import parts_of
from fieldmarks.audit.findings import Finding
from fieldmarks.batches import batch_size
from fieldmarks.errors import FieldmarksError
from fieldmarks.images.staging import staged
from fieldmarks.models.spec import IN_MEMORY
from fieldmarks.paths import home_folder
from fieldmarks.storage.files import digest
from fieldmarks.study import opening
from fieldmarks.study.model import model_of
from fieldmarks.study.photos import read_ahead
from fieldmarks.study.record import RECORD_FILE, Origin, studies_folder
from fieldmarks.study.study import NOT_EXPORTED, Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.session import QUICK, Progress
from fieldmarks.tasks.task import task

if TYPE_CHECKING:
    from fieldmarks.models.late_stage import LateStage
    from fieldmarks.models.loading import LoadedModule
    from fieldmarks.repair.training import Views

WrongLabels = Literal["correct", "drop"]
LEARNED_PHOTOS, INNER_PHOTOS, FEWEST_LEARNED, FEWEST_INNER = 1500, 150, 10, 2
ENCODED_AT_ONCE = 48
# How much of the training each kind of pair gets. Tried on the tuning half of benchmarks/repair.py.
SHARES = {"plain": 1.0, "added": 3.0, "control": 1.0, "removed": 2.0, "own, added": 1.0, "corrected": 1.0}


@dataclass(frozen=True)
class Plan:
    findings: list[Finding]  # those with a cue
    corrections: dict[str, str | None]  # file → its right label, or None to leave it out
    leaked: set[str]  # photos with a near-copy elsewhere


@dataclass(frozen=True)
class Child:
    study: str


def is_repairable(finding: Finding) -> bool:
    return finding.cue is not None or finding.kind == "labels"


def default_findings(review: Review) -> list[str]:
    """The shortcuts that are problems, and the wrong labels that the user has confirmed."""
    return [
        one.id for one in review.problems if one.cue or (one.kind == "labels" and one.id in review.confirmed)
    ]


def plan_for(study: Study, ids: list[str], wrong_labels: WrongLabels = "correct") -> Plan:
    """Naming a finding of wrong labels confirms it, unless the user has already said which are wrong."""
    review = full_review(study)
    chosen, corrections = [review.find(id) for id in dict.fromkeys(ids)], dict(review.corrections)
    for finding in chosen:
        if not is_repairable(finding):
            raise FieldmarksError(f"{finding.id} has no cue that could be trained away. {finding.next_step}")
        if finding.kind == "labels" and finding.id not in review.confirmed:
            corrections |= {
                file: one.likely_label for file, one in finding.photos.items() if one.likely_label
            }
    return Plan(
        [finding for finding in chosen if finding.cue],
        {file: label if wrong_labels == "correct" else None for file, label in corrections.items()},
        {file for finding in review.findings if finding.kind == "duplicates" for file in finding.photos},
    )


# It can't go on where it stopped, so no other job interrupts it.
@task("Repair the model", QUICK)
def repair_model(study: Study, ids: list[str], wrong_labels: WrongLabels) -> Study:
    if study.is_exported:
        raise FieldmarksError(NOT_EXPORTED)
    if not ids:
        raise FieldmarksError("Choose at least one finding to repair.")
    plan = plan_for(study, ids, wrong_labels)
    key = digest(sorted(finding.id for finding in plan.findings), sorted(plan.corrections.items()))
    if (
        study.has_model
        and (child := _child(study, key))
        and (studies_folder() / child.study / RECORD_FILE).exists()
    ):
        return Study.load(child.study, study.session)
    study.session.require_computing()
    loaded = _repaired(study, plan)
    repaired = _opened(study, loaded, Origin(study.id, sorted(set(ids)), str(_saved(loaded))))
    _child.put(Child(repaired.id), study, key)
    return repaired


@analysis(maker="nobody", reads=lambda study: (study.id, audit_state(study)), exported=False)
def _child(study: Study, plan: str) -> Child | None:
    return None


def _repaired(study: Study, plan: Plan) -> "LoadedModule":
    from fieldmarks.models.late_stage import LateStage
    from fieldmarks.models.loading import copied_module
    from fieldmarks.repair.training import train

    bench, record, original = Bench(study), study.record, model_of(study).loaded
    if not study.catalogue.classes or len({*bench.targets.values()}) < 2:
        raise FieldmarksError(
            "A repair needs labelled photos of two classes, or it would learn to give one answer."
        )
    parts = parts_of(study.catalogue, [file for file in bench.survey.files if _outputs(bench, plan, file)])
    if len(parts.learned) < FEWEST_LEARNED or len(parts.inner) < FEWEST_INNER:
        raise FieldmarksError(
            f"There are {len(parts.learned) + len(parts.inner)} training photos, too few to learn "
            "from and to choose the settings on."
        )
    loaded = replace(original, module=copied_module(original.module, original.spec).module)
    stage = LateStage(
        loaded.classifier(
            record.preprocessing, device=study.session.device, classes=len(record.outputs.names)
        )
    )
    donors = parts.learned + parts.inner
    learned, inner = (
        _views(bench, stage, plan, _with_corrected(files, most, plan), donors)
        for files, most in ((parts.learned, LEARNED_PHOTOS), (parts.inner, INNER_PHOTOS))
    )

    def report(step: int, steps: int) -> None:
        study.session.report(Progress("Training", step, steps, counts_items=False))

    train(stage, learned, inner, multi_label=record.outputs.multi_label, report=report)
    return loaded


def _with_corrected(files: list[str], most: int, plan: Plan) -> list[str]:
    return files[:most] + [file for file in files[most:] if file in plan.corrections]


def right_labels(study: Study, plan: Plan, file: str) -> list[str]:
    if file in plan.corrections:
        return [label] if (label := plan.corrections[file]) else []
    return study.catalogue.labels[file]


def _outputs(bench: Bench, plan: Plan, file: str) -> list[int]:
    return [bench.targets[label] for label in right_labels(bench.study, plan, file) if label in bench.targets]


def _views(bench: Bench, stage: "LateStage", plan: Plan, files: list[str], donors: list[str]) -> "Views":
    import torch

    from fieldmarks.repair.training import Views

    study, row = bench.study, {file: number for number, file in enumerate(files)}
    sources, pairs = list(files), defaultdict(list)
    for file in files:
        pairs["corrected" if file in plan.corrections else "plain", ""].append((row[file], row[file]))

    def pictures() -> Iterator[np.ndarray]:
        read_ahead(study, files)
        yield from map(bench.pixels, files)
        trusted = [file for file in files if file not in plan.corrections]
        for finding in plan.findings:
            if (cue := cue_among(bench, finding, donors)) is None:
                raise FieldmarksError(f"Too few training photos have the cue of {finding.id} to learn from.")
            for example in counter_examples(bench, finding, cue, trusted):
                pairs[example.group, finding.id].append((row[example.file], len(sources)))
                sources.append(example.file)
                yield example.pixels

    stream, encoded = pictures(), list[torch.Tensor]()
    size = batch_size(ENCODED_AT_ONCE, study.record.preprocessing.shape)
    while batch := list(islice(stream, size)):
        expected = max(len(sources), len(files) * (1 + 3 * len(plan.findings)))
        study.session.report(
            Progress("Making counter-examples", size * len(encoded), expected, counts_items=False)
        )
        encoded.append(stage.encoded(study.model_input(np.stack(batch))).to("cpu", torch.bfloat16))
    truth = np.zeros((len(sources), len(study.record.outputs.names)), bool)
    for number, file in enumerate(sources):
        truth[number, _outputs(bench, plan, file)] = True
    return Views(
        torch.cat(encoded),
        study.tensor(truth),
        torch.tensor([pair for group in pairs.values() for pair in group]),
        torch.tensor([number for number, group in enumerate(pairs.values()) for _ in group]),
        torch.tensor(
            [SHARES[group] * (max(1, len(plan.findings)) if group == "plain" else 1) for group, _ in pairs]
        ),
    )


def _saved(loaded: "LoadedModule") -> Path:
    """Among the user's data, and apart from the parent study, which may be deleted."""
    from fieldmarks.models.saving import save_model

    with staged(folder := home_folder() / "repairs" / os.urandom(6).hex()) as stage:
        save_model(loaded, stage)
    return next(folder.iterdir())


def later_study(study: Study, weights: str) -> Study:
    """Of another checkpoint of the same architecture, on the same photos."""
    is_folder = Path(weights).is_dir()
    setup = replace(
        _setup_like(study), model=None if is_folder else study.record.model.architecture, weights=weights
    )
    return opening.open_study.function(study.session, setup)


def _setup_like(study: Study) -> opening.Setup:
    record, spec = study.record, study.record.model
    return opening.Setup(
        images=record.images,
        preprocessing={
            name: value for name, value in asdict(record.preprocessing).items() if value is not None
        },
        class_names=record.outputs.names if record.outputs.source == "given" else None,
        code_folder=spec.code_folder,
        output=spec.output,
        multi_label=spec.multi_label,
    )


def _opened(parent: Study, loaded: "LoadedModule", origin: Origin) -> Study:
    record = parent.record
    if record.model.architecture == IN_MEMORY:
        child = opening.study_of_module(parent.session, _setup_like(parent), loaded.module)
    else:
        child = later_study(parent, origin.checkpoint)
    if child.id == parent.id:
        raise FieldmarksError("Training changed none of the model's weights.")
    kept = {name: getattr(record, name) for name in ("outputs", "annotations", "photos_range")}
    # An output that was only guessed from the old model's answers must not be guessed anew.
    targets = {
        label: one.target.output
        for label, one in summarise_classes(parent).items()
        if one.target and one.target.reason in ("chosen", "most predicted")
    }
    title = f"{record.title.removesuffix(', repaired')}, repaired"
    child.change(lambda own: replace(own, title=title, origin=origin, targets=targets, **kept))
    return child
