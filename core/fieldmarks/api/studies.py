"""Opening a study, and what can be asked of it as a whole."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from fieldmarks.analyses.audit.review import full_review
from fieldmarks.analyses.bases.importing import import_basis
from fieldmarks.analyses.bases.streams import basis_layers
from fieldmarks.analyses.bases.training import learn_bases, search_bases
from fieldmarks.analyses.checking.model import check_study, check_without_photos
from fieldmarks.analyses.checking.results import ModelCheck, refusal
from fieldmarks.analyses.classes import ClassSummary, summarise_classes
from fieldmarks.analyses.concepts import grouped_run
from fieldmarks.analyses.map_kinds import first_recipe
from fieldmarks.analyses.predictions import predict_sample
from fieldmarks.analyses.repair.corrected import write_corrected
from fieldmarks.analyses.repair.repairing import WrongLabels, default_findings, repair_model
from fieldmarks.analyses.selection import select, usual_recipe
from fieldmarks.analyses.words.searching import Hit, search_concepts
from fieldmarks.api.audits import ModelAudit
from fieldmarks.api.bases import ConceptBases
from fieldmarks.api.concepts import ClassConcepts
from fieldmarks.api.current import current
from fieldmarks.api.repairs import Comparison
from fieldmarks.audit.findings import Finding
from fieldmarks.basis.settings import BasisSettings
from fieldmarks.class_names import class_names_in, read_class_names
from fieldmarks.concepts.recipe import named_recipe
from fieldmarks.errors import FieldmarksError, UnsupportedModelError
from fieldmarks.exports import archive
from fieldmarks.images import Preprocessing
from fieldmarks.models.spec import is_factory
from fieldmarks.storage.files import replacing
from fieldmarks.study import demo, opening
from fieldmarks.study.annotations import choose_annotations
from fieldmarks.study.bases import BasisPlan
from fieldmarks.study.locations import absolute
from fieldmarks.study.remarks import omissions
from fieldmarks.study.study import Study
from fieldmarks.study.words import change_vocabulary, phrases_in
from fieldmarks.tasks.session import Progress, Session
from fieldmarks.tasks.task import settled

if TYPE_CHECKING:
    from torch import nn

Reporter = Callable[[Progress], None]
ClassNames = Sequence[str] | dict[int, str] | dict[str, int] | str | Path


class OpenStudy:
    """A model and its images. It is saved, and shows in the dashboard with whatever is computed here."""

    def __init__(self, study: Study) -> None:
        self.study = study

    def __repr__(self) -> str:
        return f"<OpenStudy {self.study.record.title!r}>"

    @property
    @current
    def labels(self) -> list[str]:
        """The classes of the images; for unlabelled ones, the outputs that the model predicts."""
        return list(self.study.catalogue.classes or self.classes())

    @property
    @current
    def left_out(self) -> list[str]:
        """Sentences on the files that are not among the study's photos, and on photos without a class."""
        return omissions(self.study.catalogue.collection)

    @current
    def classes(self, *, split: str | None = None) -> dict[str, ClassSummary]:
        """Each class with its files, target, accuracy by split and mistakes, from a seeded sample."""
        split = self.study.catalogue.find_split(split)
        predict_sample(self.study)
        return summarise_classes(self.study, split)

    @current
    def annotate(self, annotations: str | Path) -> None:
        """Use these annotations from now on, in any of the known formats."""
        choose_annotations(self.study, str(absolute(annotations)))

    @current
    def check(self, *, recipe: str | None = None, rules: str | None = None) -> ModelCheck:
        """Whether the model is opened as it was trained, and this recipe's maps can be trusted."""
        return check_study(self.study, named_recipe(recipe or first_recipe(self.study).name, rules=rules)[0])

    @current
    def audit(self) -> ModelAudit:
        """What is wrong with the model and its photos, in all classes."""
        return ModelAudit(self.study, full_review(self.study))

    @current
    def repair(
        self, findings: Sequence[Finding | str], *, wrong_labels: WrongLabels = "correct"
    ) -> Comparison:
        """Train these findings' cues out of a copy of the model, and compare the two."""
        if wrong_labels not in get_args(WrongLabels):
            raise FieldmarksError(f"wrong_labels must be 'correct' or 'drop', not {wrong_labels!r}.")
        return Comparison(self.study, repair_model(self.study, _ids(findings), wrong_labels))

    @current
    def compare(self, later: "OpenStudy") -> Comparison:
        """Try each finding's cue on this model and on a later one, such as your own retraining."""
        return Comparison(self.study, later.study)

    @current
    def export_corrected(self, folder: str | Path, findings: Sequence[Finding | str] | None = None) -> None:
        """For your own retraining: a table, masks and counter-examples. By default, for all problems."""
        ids = default_findings(full_review(self.study)) if findings is None else _ids(findings)
        write_corrected(self.study, ids, Path(folder))

    @current
    def discover(
        self,
        label: str,
        *,
        target: str | int | None = None,
        limit: int | None = None,
        split: str | None = None,
        recipe: str | None = None,
        rules: str | None = None,
        neurons: int | None = None,
        components: int | None = None,
        eps: float | None = None,
        min_size: int | None = None,
    ) -> ClassConcepts:
        """The concepts of a class, from all its photos, those of one `split`, or a seeded `limit` of them.

        Without a `recipe`, it is that of the class's notes, or else the default. What is None follows it.
        """
        settings, grouping = named_recipe(
            recipe or usual_recipe(self.study, label),
            rules=rules,
            neurons=neurons,
            components=components,
            eps=eps,
            min_size=min_size,
        )
        selection = select(self.study, label, target=target, limit=limit, recipe=settings, split=split)
        return ClassConcepts(self.study, grouped_run(self.study, selection, grouping))

    @current
    def search(self, text: str) -> list[Hit]:
        """The concepts of the explored classes that the text describes, the most relied on first."""
        if not (wanted := phrases_in([text])):
            raise FieldmarksError("Give a word to search for, such as “watermark”.")
        return search_concepts(self.study, wanted[0], not self.study.is_exported)

    def add_words(self, words: str | Sequence[str]) -> None:
        """To the vocabulary from which this study's names are suggested."""
        change_vocabulary(self.study, added=phrases_in(words))

    @current
    def learn_bases(
        self,
        *,
        layer: str | None = None,
        settings: BasisSettings | None = None,
        limit: int | None = None,
        trials: int = 0,
    ) -> ConceptBases:
        """The natural, UIBE and UIBE + classifier loss bases of a layer, by default the last.

        With `trials`, the loss weights are first searched for on the training photos; that needs annotations.
        """
        if limit is not None and limit < 1:
            raise FieldmarksError(f"The limit must be at least 1, not {limit}.")
        study = self.study
        plan = BasisPlan(
            basis_layers(study).find(layer), settings or BasisSettings(), study.record.annotations, limit
        )
        return ConceptBases(study, search_bases(study, plan, trials) if trials else learn_bases(study, plan))

    @current
    def import_basis(self, path: str | Path) -> ConceptBases:
        return ConceptBases(self.study, import_basis(self.study, str(absolute(path))))

    @current
    def export(self, path: str | Path) -> None:
        """One file with the results so far, which opens elsewhere without the model or the photos."""
        with replacing(Path(path)) as file:
            archive.export_study(self.study, file)


def open_study(
    model: "nn.Module | str | None",
    images: str | Path,
    *,
    weights: str | Path | None = None,
    class_names: ClassNames | None = None,
    annotations: str | Path | None = None,
    title: str | None = None,
    output: str | int | None = None,
    multi_label: bool | None = None,
    device: str = "auto",
    progress: Reporter | None = None,
    **preprocessing: Any,
) -> OpenStudy:
    """`model` is a module, `timm/NAME`, `torchvision/NAME`, `module:factory`, or None if `weights` tell.

    `output` names the class scores, by position or key, if the model returns several things that could be.
    `multi_label` says whether its logits are independent, if neither it nor the photos show that.
    `preprocessing` changes the model's own: size, fit, crop_fraction, mean, std, interpolation, value_range.
    """
    session = _session(device, progress)
    setup = _setup(model, weights, class_names, output, multi_label, preprocessing)
    setup = replace(setup, images=str(images), title=title)
    if model is None or isinstance(model, str):
        opened = OpenStudy(settled(lambda: opening.open_study(session, setup)))
    else:
        opened = OpenStudy(settled(lambda: opening.study_of_module(session, setup, model)))
    if annotations is not None:
        opened.annotate(annotations)
    return opened


def open_demo(
    *, retrained: bool = False, device: str = "auto", progress: Reporter | None = None
) -> OpenStudy:
    """Drawn birds, with the model that learned a shortcut or the one `retrained` without it."""
    return OpenStudy(demo.open_demo(_session(device, progress), retrained))


def import_study(path: str | Path) -> OpenStudy:
    with absolute(path).open("rb") as file:
        return OpenStudy(archive.import_study(Session(), file))


def check_model(
    model: "nn.Module | str | None",
    images: str | Path | None = None,
    *,
    weights: str | Path | None = None,
    class_names: ClassNames | None = None,
    output: str | int | None = None,
    multi_label: bool | None = None,
    recipe: str | None = None,
    rules: str | None = None,
    device: str = "auto",
    progress: Reporter | None = None,
    **preprocessing: Any,
) -> ModelCheck:
    """Whether the model's maps can be trusted.

    A model that can't give them gets a verdict too, not an error.
    """
    try:
        if images is not None:
            options: dict[str, Any] = {
                "weights": weights,
                "class_names": class_names,
                "output": output,
                "multi_label": multi_label,
            }
            study = open_study(model, images, device=device, progress=progress, **preprocessing | options)
            return study.check(recipe=recipe, rules=rules)
        setup = _setup(model, weights, class_names, output, multi_label, preprocessing)
        module = None if isinstance(model, str) else model
        return check_without_photos(
            _session(device, progress), setup, module, named_recipe(recipe or "default", rules=rules)[0]
        )
    except UnsupportedModelError as error:
        return ModelCheck([refusal(error)])


def _ids(findings: Sequence[Finding | str] | Finding | str) -> list[str]:
    several = [findings] if isinstance(findings, Finding | str) else findings
    return [one if isinstance(one, str) else one.id for one in several]


def _session(device: str, progress: Reporter | None) -> Session:
    return Session(device=device, report=progress) if progress else Session(device=device)


def _setup(
    model: object,
    weights: str | Path | None,
    class_names: ClassNames | None,
    output: str | int | None,
    multi_label: bool | None,
    preprocessing: dict[str, Any],
) -> opening.Setup:
    if unknown := set(preprocessing) - set(vars(Preprocessing())):
        raise TypeError(f"Unknown arguments: {', '.join(sorted(unknown))}.")
    name = model if isinstance(model, str) else None
    if name is None and model is not None and not callable(model):
        raise FieldmarksError(
            f"The model must be a module or a name, not a {type(model).__name__}. "
            "Give a checkpoint as `weights`."
        )
    if weights is not None and name is None and model is not None:
        raise FieldmarksError("A module in memory brings its own weights. Load the checkpoint into it first.")
    return opening.Setup(
        model=name,
        weights=None if weights is None else str(weights),
        preprocessing={key: value for key, value in preprocessing.items() if value is not None},
        code_folder=str(Path.cwd()) if name and is_factory(name) else None,
        class_names=_names(class_names),
        output=None if output is None else str(output),
        multi_label=multi_label,
    )


def _names(names: ClassNames | None) -> list[str] | None:
    if isinstance(names, str | Path):
        return read_class_names(absolute(names))
    if names is None:
        return None
    return class_names_in(names if isinstance(names, dict) else [str(name) for name in names], "class_names")
