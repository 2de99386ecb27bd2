"""Which kinds of map suit a model."""

from dataclasses import dataclass

from fieldmarks.analyses.engine import network_of
from fieldmarks.errors import UnsupportedModelError
from fieldmarks.study.model import classifier_of
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.session import QUICK


@dataclass(frozen=True)
class FirstRecipe:
    name: str


@dataclass(frozen=True)
class ExactSupport:
    refusal: str | None  # why the model has no exact maps


@analysis("Look for relevance rules", QUICK)
def exact_support(study: Study) -> ExactSupport:
    try:
        network_of(classifier_of(study))
    except UnsupportedModelError as error:
        return ExactSupport(str(error))
    return ExactSupport(None)


@analysis("Choose the kind of maps", QUICK)
def first_recipe(study: Study) -> FirstRecipe:
    """One-pass maps of a narrow model mix things that share neurons, and its exact maps are quick."""
    from fieldmarks.models.neurons import is_narrow

    needs_exact = is_narrow(classifier_of(study).neuron_layers) and exact_support(study).refusal is None
    return FirstRecipe("exact" if needs_exact else "default")
