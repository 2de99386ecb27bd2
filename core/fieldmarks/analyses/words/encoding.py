"""The image-text encoder's view of a study's photos and of phrases."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.analyses.helpers import helper_folder, helper_state
from fieldmarks.analyses.photos import picture
from fieldmarks.arrays import Array
from fieldmarks.audit.regions import LARGEST_MARK, box_of, piece
from fieldmarks.models.helpers import ENCODER
from fieldmarks.storage.files import digest
from fieldmarks.study.photos import PhotoFile
from fieldmarks.study.study import Study
from fieldmarks.study.words import own_words
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.session import Progress
from fieldmarks.words.colours import colour_shares
from fieldmarks.words.naming import Appearance, Description, Encode, describe, subject_of
from fieldmarks.words.writing import close_ups, is_writing

if TYPE_CHECKING:
    from fieldmarks.words.encoder import Encoder

PHRASE_BATCH = 16


@dataclass(frozen=True)
class Embedding:
    values: Array


def encoder_state(study: Study) -> str:
    return helper_state(study, ENCODER)


def naming_state(study: Study) -> object:
    # An export can't be named again, so it keeps its suggestions whatever words its receiver adds.
    return encoder_state(study), study.remembered("own words", lambda: digest(own_words(study).vocabulary))


def descriptions(study: Study, regions: list[dict[str, np.ndarray]]) -> list[Description]:
    """Each kind of region is given as file → a heat map of where it lies."""
    by_file, seen = defaultdict(list), defaultdict(list)
    for number, heats in enumerate(regions):
        for file in heats:
            by_file[file].append(number)
    for file in study.session.steps("Describing the photos", list(by_file)):
        places = [regions[number][file] for number in by_file[file]]
        own, whole, baseline = _encoder(study).regions(_encoded_patches(study, file).values, places)
        photo = picture(study, file)
        for number, embedding, heat in zip(by_file[file], own, places, strict=True):
            seen[number].append((embedding, whole, baseline, colour_shares(photo, heat)))
    encode, added, found = phrase_encoder(study), own_words(study).vocabulary, []
    for number in range(len(regions)):
        own, whole, baseline, colours = (np.mean(part, 0) for part in zip(*seen[number], strict=True))
        appearance = Appearance(own, baseline, subject_of(whole, encode), colours)
        test = partial(_is_writing, study, regions[number], own, encode)
        found.append(describe(appearance, added, encode, test))
    return found


def _is_writing(study: Study, heats: dict[str, np.ndarray], own: np.ndarray, encode: Encode) -> bool:
    pieces = {file: piece(heats[file]) for file in list(heats)[:4]}
    if (
        np.median([mask.mean() for mask in pieces.values()]) > LARGEST_MARK
    ):  # its close-up would hold any mark
        return False
    sheet = close_ups([(picture(study, file), box_of(mask)) for file, mask in pieces.items()])
    encoder = _encoder(study)
    return is_writing(own, sheet, lambda one: encoder.regions(encoder.patches(one), [])[1], encode)


def phrase_encoder(study: Study) -> Encode:
    """It stores each phrase once, for all studies."""
    encode = cache(partial(_encoded_phrases, study))
    return lambda phrases: encode(tuple(phrases))


def _encoded_phrases(study: Study, phrases: tuple[str, ...]) -> np.ndarray:
    store, state = study.session.store, encoder_state(study)
    found = {phrase: store.get(Embedding, digest(state, phrase)) for phrase in phrases}
    values = {phrase: stored.values for phrase, stored in found.items() if stored}
    missing = [phrase for phrase in found if phrase not in values]
    for start in range(0, len(missing), PHRASE_BATCH):
        encoder, batch = _encoder(study), missing[start : start + PHRASE_BATCH]
        study.session.report(Progress("Reading the words", start, len(missing)))
        for phrase, vector in zip(batch, encoder.phrases(batch), strict=True):
            values[phrase] = vector
            store.put(digest(state, phrase), Embedding(vector))
    return np.stack([values[phrase] for phrase in phrases])


@analysis(reads=encoder_state, exported=False)
def _encoded_patches(study: Study, file: PhotoFile) -> Embedding:
    return Embedding(_encoder(study).patches(picture(study, file)))


def _encoder(study: Study) -> "Encoder":
    folder = helper_folder(study, ENCODER)

    from fieldmarks.devices import choose_device
    from fieldmarks.words.encoder import load_encoder

    return load_encoder(folder, ENCODER.identity, choose_device(study.session.device))
