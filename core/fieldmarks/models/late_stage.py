"""The part of a model after its middle layer, to be trained again on stored activations."""

import torch
from torch import Tensor, nn

from fieldmarks.errors import UnsupportedModelError
from fieldmarks.models.classifier import Classifier
from fieldmarks.models.tape import IMAGES


class LateStage:
    """It changes the classifier's own weights. Batch norms keep their statistics."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier, middle = classifier, classifier.layers[classifier.middle].value
        tape, logits = classifier.recording
        later = tape.steps_for([logits], given=[middle])
        # Where the middle layer is not all that the rest reads, as in an ensemble, the whole model runs.
        is_cut = not classifier.steps_vary and not any(IMAGES in step.inputs for step in later)
        self._start = middle if is_cut and tape.shapes[middle][0] == tape.shapes[IMAGES][0] else IMAGES
        earlier = {id(weight) for step in tape.steps_for([middle]) for weight in step.weights}
        found = {id(weight): weight for step in later for weight in step.weights if id(weight) not in earlier}
        self.weights: list[nn.Parameter] = list(found.values())
        if not self.weights:
            raise UnsupportedModelError(
                "The model has no weights after its middle layer that could be trained."
            )

    def encoded(self, images: Tensor) -> Tensor:
        """What `logits` takes."""
        classifier = self._classifier
        if self._start == IMAGES:
            return images
        return classifier.in_batches(
            lambda batch: classifier.tape_for(batch)[0].run({IMAGES: batch}, [self._start]), images
        )[0]

    def logits(self, encoded: Tensor) -> Tensor:
        classifier = self._classifier

        def run(batch: Tensor) -> list[Tensor]:
            batch = classifier.laid_out(batch) if self._start == IMAGES else batch.clone()
            tape, logits = classifier.tape_for(batch)
            return [classifier.finished(tape.run({self._start: batch}, [logits])[0])]

        return classifier.at_any_size(run, encoded)[0]

    @torch.no_grad()
    def load(self, values: list[Tensor]) -> None:
        for weight, value in zip(self.weights, values, strict=True):
            weight.copy_(value)
