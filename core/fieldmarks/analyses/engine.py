"""The exact engine for a study's model. Its graph is captured when something first asks for it."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from fieldmarks.errors import UnsupportedModelError

if TYPE_CHECKING:
    from torch import Tensor

    from fieldmarks.models.classifier import Classifier
    from fieldmarks.relevance.explanation import Explanation
    from fieldmarks.relevance.network import Network
    from fieldmarks.relevance.reference import ZennitExplanation

_networks: "WeakKeyDictionary[Classifier, Network]" = WeakKeyDictionary()


def network_of(classifier: "Classifier") -> "Network":
    """Raises `UnsupportedModelError` if an operation of the model has no relevance rule."""
    if classifier not in _networks:
        _networks[classifier] = _captured(classifier)
    return _networks[classifier]


def explain(
    classifier: "Classifier", image: "Tensor", target: int, rules: str
) -> "Explanation | ZennitExplanation":
    from fieldmarks.relevance.explanation import RULES, Explanation

    if rules in RULES:
        return Explanation(network_of(classifier), image, target, RULES[rules])

    from fieldmarks.relevance.reference import ZennitExplanation

    return ZennitExplanation(network_of(classifier), image, target, rules)


def _captured(classifier: "Classifier") -> "Network":
    from fieldmarks.relevance.capture import prepare
    from fieldmarks.relevance.layers import Dense
    from fieldmarks.relevance.network import Network, Node

    if not classifier.readout.holds_logits:
        raise UnsupportedModelError("There is no relevance rule for: an average of probabilities.")
    network = prepare(classifier.module, classifier.image_shape, classifier.readout.name)
    if classifier.readout.count > 1:
        return network
    halves = Dense(next(network.parameters()).new_tensor([[-0.5], [0.5]]), None)
    return Network([*network.nodes, Node("logits", halves, (len(network.nodes) - 1,), (2,))])
