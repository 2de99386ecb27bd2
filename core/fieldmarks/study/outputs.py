"""What a study's model means by its outputs: their names, and whether they exclude each other."""

from dataclasses import replace
from typing import TYPE_CHECKING

from fieldmarks.errors import FieldmarksError, UnsupportedModelError
from fieldmarks.models import orders
from fieldmarks.models.outputs import Outputs, imagenet_outputs
from fieldmarks.study.study import Study
from fieldmarks.study.trials import answers, tried_files, tried_logits, tried_pixels

if TYPE_CHECKING:
    from fieldmarks.models.classifier import Classifier
    from fieldmarks.models.loading import LoadedModule

# A logit that stays beyond this, on the same side, for photos of both classes is not telling them apart.
ONE_SIDED = 1.0
_REGRESSION = "Fieldmarks explains classifiers, and regression is not supported."


def read_outputs(
    study: Study,
    loaded: "LoadedModule",
    classifier: "Classifier",
    *,
    given: list[str] | None,
    before: Outputs | None = None,
) -> Outputs:
    """Names from `before` are kept while they fit."""
    if loaded.problem_type == "regression":
        raise UnsupportedModelError(f"The model's config says that it predicts a quantity. {_REGRESSION}")
    if before and before.source != "none" and len(before.names) == classifier.outputs:
        outputs = before
    else:
        outputs = _named(classifier.outputs, given, loaded, list(study.catalogue.classes))
        outputs = _paired(study, classifier, outputs)
    is_declared = outputs.source in ("given", "model") or classifier.readout.squashing
    if classifier.readout.count == 1 and not is_declared:
        _refuse_quantity(study, classifier)
    return replace(outputs, multi_label=_is_multi_label(study, loaded, classifier))


def _named(count: int, given: list[str] | None, loaded: "LoadedModule", folders: list[str]) -> Outputs:
    if given is not None:
        return Outputs.name(count, given=given, published=None, folders=folders)
    if saved := next((one.class_names for one in loaded.stated if len(one.class_names) == count), None):
        return Outputs(saved, "model", [name.split(", ") for name in saved])  # as in “jay, blue jay”
    # Own weights with as many outputs as there are folders were trained on those folders.
    published = None if loaded.spec.weights and count == len(folders) else imagenet_outputs(count)
    return Outputs.name(count, given=None, published=published, folders=folders)


def _paired(study: Study, classifier: "Classifier", outputs: Outputs) -> Outputs:
    """Where no name says which output a class is, the model's answers choose among the usual orders."""
    classes, count = list(study.catalogue.classes), len(outputs.names)
    usual = orders.usual_orders(classes, study.catalogue.collection.table) if len(classes) == count else []
    if outputs.source == "folders":
        order = (len(usual) > 1 and _borne_out(study, classifier, usual)) or usual[0]
        names = sorted(order, key=order.__getitem__)
        return outputs if names == outputs.names else Outputs(names, "classes")
    if not orders.are_numbers(classes) or any(label in outputs.names for label in classes):
        return outputs
    counted = orders.counted_orders(classes, count)
    found = _borne_out(study, classifier, orders.distinct(usual + counted)) if usual or counted else None
    # With as many classes as outputs, a table's numbers leave no doubt, however poor the model is.
    is_plain = bool(usual and study.catalogue.collection.table) and usual[0] in counted
    return replace(outputs, numbered=found or (usual[0] if is_plain else {}))


def _borne_out(study: Study, classifier: "Classifier", rivals: list[orders.Order]) -> orders.Order | None:
    disputed = [label for label in rivals[0] if len({order[label] for order in rivals}) > 1]
    pixels = tried_pixels(study, tried_files(study, disputed))
    return orders.borne_out(rivals, answers(study, classifier, pixels), classifier.outputs)


def _is_multi_label(study: Study, loaded: "LoadedModule", classifier: "Classifier") -> bool:
    spec, readout = loaded.spec, classifier.readout
    if readout.count == 1 or readout.squashing:
        if spec.multi_label not in (None, classifier.ends_in_sigmoids):
            ending = "has one output" if readout.count == 1 else f"ends in a {readout.squashing}"
            raise FieldmarksError(
                f"The model {ending}, which settles whether it is multi-label. Leave that out."
            )
        return classifier.ends_in_sigmoids
    if spec.multi_label is not None:
        return spec.multi_label
    if loaded.problem_type:
        return loaded.problem_type == "multi_label_classification"
    # Plain logits don't tell, but the photos do, if the model was trained on their classes.
    return study.catalogue.has_several_labels and imagenet_outputs(readout.count) is None


def _refuse_quantity(study: Study, classifier: "Classifier") -> None:
    """One plain output is a logit for two classes, or else something like an age."""
    classes = study.catalogue.classes
    if not (pixels := tried_pixels(study, tried_files(study))):
        return
    values = 2 * tried_logits(study, classifier, pixels)[:, 1]
    low, high = float(values.min()), float(values.max())
    if len(classes) > 2:
        sign = f"the photos have {len(classes)} classes"
    elif low > ONE_SIDED or high < -ONE_SIDED:
        sign = f"on {len(pixels)} photos it never comes near 0: it runs from {low:.3g} to {high:.3g}"
    else:
        return
    raise UnsupportedModelError(
        f"The model has one output, and {sign}. So it seems to predict a quantity. {_REGRESSION} "
        "If the output is a logit for two classes, give their names, that of the high values last."
    )
