"""The exact engine for a study's model. Its graph is captured when something first asks for it."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from fieldmarks.errors import UnsupportedModelError

if TYPE_CHECKING:
    from torch import Tensor

    from fieldmarks.models.classifier import Classifier
    from fieldmarks.relevance.explanation import Explanation
    from fieldmarks.relevance.network import Network
    from fieldmarks.relevance.reference import ZennitExplanation

COPIES_OF_ACTIVATIONS = 7  # that the check of one photo's exact maps holds, measured on ResNet-18
_networks: "WeakKeyDictionary[Classifier, Network]" = WeakKeyDictionary()


def network_of(classifier: "Classifier") -> "Network":
    """Raises `UnsupportedModelError` if an operation of the model has no relevance rule."""
    if classifier not in _networks:
        _networks[classifier] = _captured(classifier)
    return _networks[classifier]


def explain(
    classifier: "Classifier", image: "Tensor", target: int, rules: str
) -> "Explanation | ZennitExplanation":
    return explain_each(classifier, image[None], target, rules)[0]


def explain_each(
    classifier: "Classifier", images: "Tensor", target: int, rules: str
) -> "Sequence[Explanation | ZennitExplanation]":
    from fieldmarks.relevance.explanation import RULES, Explanation

    if rules in RULES:
        return Explanation(network_of(classifier), images, target, RULES[rules]).each()

    from fieldmarks.relevance.reference import ZennitExplanation

    return [ZennitExplanation(network_of(classifier), image, target, rules) for image in images]


def require_memory(classifier: "Classifier", what: str, floats: int) -> None:
    """Running out would take minutes, and may end the process."""
    from fieldmarks.devices import free_bytes

    if (needed := 4 * floats) > (free := free_bytes(classifier.device)):
        raise UnsupportedModelError(
            f"{what} of this model at {'×'.join(map(str, classifier.image_shape[1:]))} pixels need "
            f"{needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free. Use the default recipe or a "
            "smaller size."
        )


def _captured(classifier: "Classifier") -> "Network":
    from fieldmarks.models.classifier import PROBE_BATCH
    from fieldmarks.relevance.capture import prepare
    from fieldmarks.relevance.layers import Dense
    from fieldmarks.relevance.network import Network, Node

    if not classifier.readout.holds_logits:
        raise UnsupportedModelError("There is no relevance rule for: an average of probabilities.")
    shapes = classifier.recording[0].shapes if classifier.readout.value is not None else []
    require_memory(
        classifier, "Exact maps", COPIES_OF_ACTIVATIONS * sum(map(math.prod, shapes)) // PROBE_BATCH
    )
    network = prepare(classifier.module, classifier.image_shape, classifier.readout.name)
    if classifier.readout.count > 1:
        return network
    halves = Dense(next(network.parameters()).new_tensor([[-0.5], [0.5]]), None)
    return Network([*network.nodes, Node("logits", halves, (len(network.nodes) - 1,), (2,))])
