"""Learning a study's bases, in steps that a cancelled or killed job resumes from."""

import time
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from fieldmarks.analyses.bases.labelling import Labelled, annotated_split, can_label, counted_categories
from fieldmarks.analyses.bases.streams import Stream, basis_layers, head_for
from fieldmarks.arrays import Array
from fieldmarks.basis.settings import KINDS, BasisSettings
from fieldmarks.errors import FieldmarksError
from fieldmarks.storage.files import digest
from fieldmarks.study.annotations import annotations_state, matched
from fieldmarks.study.bases import (
    Bases,
    BasisId,
    BasisPlan,
    Losses,
    basis_file,
    find_bases,
    publish,
    save_basis,
    saved_bases,
)
from fieldmarks.study.photos import PhotoFiles, photos_state
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.session import Progress
from fieldmarks.tasks.task import task

if TYPE_CHECKING:
    from fieldmarks.basis.basis import Basis

CHECKPOINT_SECONDS = 3
TYPICAL_PHOTOS = 32


@dataclass(frozen=True)
class Checkpoint:
    state: dict[str, Array]


@dataclass(frozen=True)
class Search:
    trials: list[tuple[BasisSettings, float]]  # each with its S2 on the inner split

    @property
    def best(self) -> BasisSettings:
        return max((trial for trial in self.trials if trial[0].classifier), key=lambda trial: trial[1])[0]


def plan_id(study: Study, plan: BasisPlan) -> str:
    """Changes with anything that the bases would be learned from."""
    photos = photos_state(study, list(study.catalogue.labels)[: plan.limit])
    return digest(study.scope, plan, photos, annotations_state(study, plan.source))[:12]


@task("Learn the concept bases")
def learn_bases(study: Study, plan: BasisPlan) -> Bases:
    """The natural basis, plain UIBE, and UIBE with the classifier loss. The last two differ in λcc alone."""
    if found := find_bases(study, plan_id(study, plan)) or _learned_in_format_1(study, plan):
        return found
    study.session.require_computing()
    if not plan.settings.classifier:
        raise FieldmarksError(
            "The classifier loss must be above 0; the basis without it is always learned too."
        )

    from fieldmarks.basis.natural import natural_basis

    stream = _learning_stream(study, plan.layer, _training_files(study, plan))
    id, natural = plan_id(study, plan), natural_basis(replace(stream, views=1))
    save_basis(study, id, natural.named(layer=plan.layer))
    losses: dict[str, list[Losses]] = {}
    for settings in (plan.settings.without_classifier_loss(), plan.settings):
        save_basis(study, id, _learned(stream, settings, losses).named(layer=plan.layer))
    return publish(
        study, Bases(id, plan.layer, len(natural), list(KINDS), plan, losses, knows_its_photos=True)
    )


@task("Search the basis settings")
def search_bases(study: Study, plan: BasisPlan, trials: int) -> Bases:
    """The paper's search for the highest S2, within the training photos, and the bases that it leads to."""
    if plan.source is None:
        raise FieldmarksError("The search maximises S2, so it needs annotations.")
    return learn_bases(study, replace(plan, settings=_search(study, plan, plan.source, trials).best))


def _learned_in_format_1(study: Study, plan: BasisPlan) -> Bases | None:
    """Its id doesn't say what it was learned from, so it holds until a photo or the annotations change."""
    found = next((one for one in saved_bases(study) if one.plan == plan and not one.knows_its_photos), None)
    if found is None or study.is_exported:
        return found
    catalogue, learned = study.catalogue, basis_file(study, BasisId(found.id, "natural")).stat().st_mtime
    paths = [*catalogue.collection.stamps, *map(catalogue.path, list(catalogue.labels)[: plan.limit])]
    paths += matched(study, plan.source)[0].sources if plan.source else []
    return None if any(path.exists() and path.stat().st_mtime > learned for path in paths) else found


@analysis(maker="nobody", exported=False)
def _checkpoint(study: Study, files: PhotoFiles, layer: str, settings: BasisSettings) -> Checkpoint | None:
    return None


def _training_files(study: Study, plan: BasisPlan) -> list[str]:
    basis_layers(study).find(plan.layer)
    held_out: set[str] = set()
    if plan.source and can_label(study, plan.source, plan):
        held_out.update(annotated_split(study, plan.source, limit=plan.limit)[1])
    return [file for file in list(study.catalogue.labels)[: plan.limit] if file not in held_out]


def _learning_stream(study: Study, layer: str, files: list[str]) -> Stream:
    from fieldmarks.basis.views import view_count

    return Stream.extracted(study, layer, files, view_count(len(files)))


def _learned(stream: Stream, settings: BasisSettings, losses: dict[str, list[Losses]]) -> "Basis":
    """Keeps its epochs' losses in `losses`, which is also what a page draws meanwhile."""
    import torch

    from fieldmarks.basis.head import as_yes_or_no
    from fieldmarks.basis.learning import Trainer

    study, session = stream.study, stream.study.session
    run = (study, list(stream.files), stream.layer, settings)
    saved = _checkpoint(*run)
    state = {name: torch.tensor(value) for name, value in saved.state.items()} if saved else None
    head, multi_label = (
        head_for(study, stream.layer, stream.files[:TYPICAL_PHOTOS], typical=True),
        study.record.outputs.multi_label,
    )
    trainer = Trainer(stream, settings, head=as_yes_or_no(head) if multi_label else head, state=state)
    stage = "Learning with the classifier loss" if settings.classifier else "Learning plain UIBE"
    later, saved_at = 0 if settings.classifier else 1000, time.monotonic()

    def report(share: float, preview: object = None) -> None:
        done = round(1000 * (len(trainer.history) + share) / settings.max_epochs)
        session.report(Progress(stage, done, 1000, later, preview, counts_items=False))

    while not trainer.finished:
        trainer.run_epoch(on_progress=report)
        if trainer.finished or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            _checkpoint.put(
                Checkpoint({name: value.numpy() for name, value in trainer.state().items()}), *run
            )
            saved_at = time.monotonic()
        report(0, {**losses, settings.kind: [asdict(epoch) for epoch in trainer.history]})
    losses[settings.kind] = [asdict(epoch) for epoch in trainer.history]
    return trainer.basis()


@analysis(reads=plan_id, exported=False)
def _search(study: Study, plan: BasisPlan, source: str, trials: int) -> Search:
    from fieldmarks.basis.dissection import iou_matrix
    from fieldmarks.basis.scores import score_basis
    from fieldmarks.basis.search import search_settings
    from fieldmarks.basis.splits import split_images

    if trials < 2:
        raise FieldmarksError(f"A search needs at least 2 trials, not {trials}.")
    categories = counted_categories(study, source)
    inner = split_images(annotated_split(study, source, limit=plan.limit)[0])
    scored = set(inner[1])
    stream = _learning_stream(
        study, plan.layer, [file for file in _training_files(study, plan) if file not in scored]
    )
    labelled = [Labelled(Stream.extracted(study, plan.layer, files), source) for files in inner]
    done: list[tuple[BasisSettings, float]] = []

    def report(progress: Progress) -> None:
        overall = round(1000 * len(done) + progress.done)
        study.session.report(
            Progress("Searching the settings", overall, 1000 * trials, 2000, counts_items=False)
        )

    # A finished trial's checkpoint is stored, so a resumed search only scores it again.
    trial_stream = replace(stream, study=study.with_session(replace(study.session, report=report)))

    def s2_of(settings: BasisSettings) -> float:
        basis = _learned(trial_stream, settings, {})
        return score_basis(*(iou_matrix(basis, part, categories) for part in labelled)).s2

    second_stage = max(1, trials // 4)
    for trial in search_settings(
        s2_of, plan.settings, uibe_trials=trials - second_stage, classifier_trials=second_stage
    ):
        done.append((trial.settings, trial.s2))
    return Search(done)
