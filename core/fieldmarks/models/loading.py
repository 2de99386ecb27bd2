"""From a model's name and checkpoint to a prepared network."""

from dataclasses import replace
from pathlib import Path

from torch import nn

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Preprocessing
from fieldmarks.models.architectures import build, suggest_architecture
from fieldmarks.models.checkpoints import read_checkpoint
from fieldmarks.models.matching import load_weights
from fieldmarks.models.spec import ModelSpec
from fieldmarks.relevance.capture import prepare
from fieldmarks.relevance.layers import Dense
from fieldmarks.relevance.network import Network, Node


def load_module(spec: ModelSpec) -> tuple[nn.Module, Preprocessing]:
    state = read_checkpoint(Path(spec.weights)) if spec.weights else None
    module, preprocessing = build(spec)
    if state is not None:
        try:
            load_weights(module, state, architecture=spec.architecture)
        except FieldmarksError as error:
            better = suggest_architecture(state)
            raise FieldmarksError(f"{error} Its keys fit {better}." if better else str(error)) from None
    return module.eval(), preprocessing


def with_architecture(spec: ModelSpec) -> ModelSpec:
    """If the spec names no architecture, the one that its checkpoint's keys suggest."""
    if spec.architecture or spec.weights is None:
        return spec
    weights = Path(spec.weights)
    if found := suggest_architecture(read_checkpoint(weights)):
        return replace(spec, architecture=found)
    raise FieldmarksError(
        f"The keys of {weights.name} fit none of the common architectures. Name the model: timm/NAME, "
        "torchvision/NAME, or on the command line module:factory for a class of your own."
    )


def with_model_channels(preprocessing: Preprocessing, module: nn.Module) -> Preprocessing:
    """Grey input for a model whose first convolution takes one channel."""
    first = next((part for part in module.modules() if isinstance(part, nn.Conv2d)), None)
    if first is None or first.weight.shape[1] * first.groups != 1:
        return preprocessing
    mean, std = (sum(values) / len(values) for values in (preprocessing.mean, preprocessing.std))
    return replace(preprocessing, mean=(mean,), std=(std,))


def prepare_classifier(module: nn.Module, preprocessing: Preprocessing) -> Network:
    """One logit z for two classes becomes (-z/2, z/2), whose softmax is the model's sigmoid."""
    network = prepare(module, (len(preprocessing.mean), preprocessing.size, preprocessing.size))
    if network.nodes[-1].shape != (1,):
        return network
    halves = Dense(next(network.parameters()).new_tensor([[-0.5], [0.5]]), None)
    nodes = [*network.nodes, Node("logits", halves, (len(network.nodes) - 1,), (2,))]
    return Network(nodes, fingerprint=network.fingerprint, logit_change=network.logit_change)
