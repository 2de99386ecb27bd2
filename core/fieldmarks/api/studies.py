"""Opening a study, and what can be asked of it as a whole."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldmarks.api.bases import ConceptBases
from fieldmarks.api.concepts import ClassConcepts
from fieldmarks.basis.settings import BasisSettings
from fieldmarks.class_names import class_names_in, read_class_names
from fieldmarks.concepts.recipe import named_recipe
from fieldmarks.errors import FieldmarksError, UnsupportedModelError
from fieldmarks.images import Preprocessing
from fieldmarks.models.spec import is_factory
from fieldmarks.reports import bundle
from fieldmarks.storage.files import replacing
from fieldmarks.workflow import checking, opening
from fieldmarks.workflow.bases.library import BasisPlan, import_basis
from fieldmarks.workflow.bases.streams import basis_layers
from fieldmarks.workflow.bases.training import learn_bases, search_bases
from fieldmarks.workflow.concepts import findings
from fieldmarks.workflow.discovery import select
from fieldmarks.workflow.features import choose_annotations
from fieldmarks.workflow.session import Progress, Session
from fieldmarks.workflow.study import Study
from fieldmarks.workflow.survey import ClassSummary, summarise_classes, survey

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
    def labels(self) -> list[str]:
        """The classes of the images; for unlabelled ones, the outputs that the model predicts."""
        return list(self.study.catalogue.classes or self.classes())

    def classes(self) -> dict[str, ClassSummary]:
        """Each class with its files, target, accuracy and misclassified files, from a seeded sample."""
        survey(self.study)
        return summarise_classes(self.study)

    def annotate(self, annotations: str | Path) -> None:
        """Use these annotations from now on, in any of the known formats."""
        choose_annotations(self.study, str(opening.absolute(annotations)))

    def check(self) -> checking.ModelCheck:
        return checking.check_study(self.study)

    def discover(
        self,
        label: str,
        *,
        target: str | int | None = None,
        limit: int | None = None,
        recipe: str = "default",
        rules: str | None = None,
        neurons: int | None = None,
        components: int | None = None,
        eps: float | None = None,
        min_size: int | None = None,
    ) -> ClassConcepts:
        """The concepts of a class, from all its photos or a seeded `limit`.

        What is None follows the recipe.
        """
        settings, grouping = named_recipe(
            recipe, rules=rules, neurons=neurons, components=components, eps=eps, min_size=min_size
        )
        selection = select(self.study, label, target=target, limit=limit, recipe=settings)
        return ClassConcepts(self.study, findings(self.study, selection, grouping))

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

    def import_basis(self, path: str | Path) -> ConceptBases:
        return ConceptBases(self.study, import_basis(self.study, str(opening.absolute(path))))

    def export(self, path: str | Path) -> None:
        """One file with the results so far, which opens elsewhere without the model or the photos."""
        with replacing(Path(path)) as file:
            bundle.export_study(self.study, file)


def open_study(
    model: "nn.Module | str | None",
    images: str | Path,
    *,
    weights: str | Path | None = None,
    class_names: ClassNames | None = None,
    annotations: str | Path | None = None,
    title: str | None = None,
    device: str = "auto",
    progress: Reporter | None = None,
    **preprocessing: Any,
) -> OpenStudy:
    """`model` is a module, `timm/NAME`, `torchvision/NAME`, `module:factory`, or None if `weights` tell.

    `preprocessing` changes the model's own: size, fit, crop_fraction, mean, std, interpolation.
    """
    session = _session(device, progress)
    setup = _setup(
        model, weights, preprocessing, images=str(images), title=title, class_names=_names(class_names)
    )
    if model is None or isinstance(model, str):
        opened = OpenStudy(opening.open_study(session, setup))
    else:
        opened = OpenStudy(opening.study_of_module(session, setup, model))
    if annotations is not None:
        opened.annotate(annotations)
    return opened


def open_demo(
    *, retrained: bool = False, device: str = "auto", progress: Reporter | None = None
) -> OpenStudy:
    """Drawn birds, with the model that learned a shortcut or the one `retrained` without it."""
    return OpenStudy(opening.open_demo(_session(device, progress), retrained))


def import_study(path: str | Path) -> OpenStudy:
    with opening.absolute(path).open("rb") as file:
        return OpenStudy(bundle.import_study(Session(), file))


def check_model(
    model: "nn.Module | str | None",
    images: str | Path | None = None,
    *,
    weights: str | Path | None = None,
    class_names: ClassNames | None = None,
    device: str = "auto",
    progress: Reporter | None = None,
    **preprocessing: Any,
) -> checking.ModelCheck:
    """Whether the model's maps can be trusted.

    A model that has no rules gives a verdict too, not an error.
    """
    try:
        if images is not None:
            options: dict[str, Any] = {
                "weights": weights,
                "class_names": class_names,
                "device": device,
                "progress": progress,
            }
            return open_study(model, images, **options, **preprocessing).check()
        module = None if isinstance(model, str) else model
        return checking.check_without_photos(
            _session(device, progress), _setup(model, weights, preprocessing), module
        )
    except UnsupportedModelError as error:
        return checking.refusal(error)


def _session(device: str, progress: Reporter | None) -> Session:
    return Session(device=device, report=progress) if progress else Session(device=device)


def _setup(
    model: object, weights: str | Path | None, preprocessing: dict[str, Any], **rest: Any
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
        **rest,
    )


def _names(names: ClassNames | None) -> list[str] | None:
    if isinstance(names, str | Path):
        return read_class_names(opening.absolute(names))
    if names is None:
        return None
    return class_names_in(names if isinstance(names, dict) else [str(name) for name in names], "class_names")
