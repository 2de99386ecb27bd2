"""One forward pass over all of a study's photos, which keeps a few hundred numbers of each."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.analyses.photos import on_inputs
from fieldmarks.analyses.predictions import Prediction, keep_predictions
from fieldmarks.arrays import Array
from fieldmarks.audit.duplicates import layout
from fieldmarks.audit.sources import FileFacts, file_facts
from fieldmarks.audit.styles import measures
from fieldmarks.batches import batch_size, batched
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import PhotoFiles, decoded_photo, photo_state, read_ahead, readable_pixels
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.parallel import each_batch

if TYPE_CHECKING:
    from torch import Tensor

CHUNK = 48  # photos to a stored result, from which a stopped survey goes on
DIMENSIONS = 512
RIM = 0.15  # of the side


@dataclass(frozen=True)
class Survey:
    """A row for each readable photo."""

    files: list[str]
    outputs: list[list[int]]  # what the model finds
    facts: list[FileFacts]
    measures: Array  # [photos, styles.MEASURES]
    embeddings: Array  # float16: the middle layer, which has not learned the labels by heart
    rims: Array  # the same along the photo's edge
    layouts: Array  # `duplicates.layout`


def survey(study: Study) -> Survey:
    chunks = batched(list(study.catalogue.labels), batch_size(CHUNK, study.record.preprocessing.shape))
    missing = [files for files in chunks if not _surveyed.is_stored(study, files)]
    for _ in each_batch(
        study, "Looking at every photo", _survey_chunk, missing, ahead=partial(read_ahead, study)
    ):
        pass
    parts = [part for files in chunks if (part := _surveyed(study, files)).files]
    whole = Survey(
        [file for part in parts for file in part.files],
        [outputs for part in parts for outputs in part.outputs],
        [facts for part in parts for facts in part.facts],
        *(np.concatenate([getattr(part, name) for part in parts] or [[]]) for name in _ARRAYS),
    )
    found = zip(whole.files, whole.outputs, strict=True)
    keep_predictions(study, {file: Prediction(photo_state(study, file), outputs) for file, outputs in found})
    return whole


_ARRAYS = ("measures", "embeddings", "rims", "layouts")


def _survey_chunk(study: Study, files: list[str]) -> None:
    _surveyed(study, files)


@analysis(exported=False)
def _surveyed(study: Study, files: PhotoFiles) -> Survey:
    if not (photos := {file: decoded_photo(study, file) for file in readable_pixels(study, files)}):
        return Survey([], [], [], *(np.zeros(0) for _ in _ARRAYS))
    classifier, views = classifier_of(study), [photo.pixels for photo in photos.values()]
    logits, middle = on_inputs(
        study, partial(classifier.logits_and_activations, layer=classifier.middle), views
    )
    facts = [file_facts(study.path(file), photo.size) for file, photo in photos.items()]
    measured = [measures(photo.pixels, photo.blockiness) for photo in photos.values()]
    outputs = [study.record.outputs.predicted(row) for row in logits.cpu().numpy()]
    arrays = (np.stack(measured), *_pooled(middle), np.stack([*map(layout, views)]))
    return Survey(list(photos), outputs, facts, *arrays)


def _pooled(activations: "Tensor") -> list[np.ndarray]:
    import torch

    from fieldmarks.concepts.grids import places

    patches, outwards = activations.flatten(2), (places(activations) - 0.5).abs().amax(1)
    is_rim = outwards >= outwards.max().clamp(max=0.5 - RIM)
    pooled = [torch.cat([patches.mean(2), patches.amax(2)], 1), patches[..., is_rim].mean(2)]
    found = []
    for values in (torch.nn.functional.normalize(one, dim=1).cpu().numpy() for one in pooled):
        if values.shape[1] > DIMENSIONS:
            values = values @ np.random.default_rng(0).standard_normal((values.shape[1], DIMENSIONS), "f")
        found.append(values.astype(np.float16))
    return found
