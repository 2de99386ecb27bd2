"""What follows from declaring an analysis."""

from dataclasses import dataclass

import fieldmarks
from fieldmarks.study.photos import PhotoFile
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from support.swatches import COLOURS, SIDE, Colours, swatch


@dataclass(frozen=True)
class Weight:
    bytes: int


@analysis("Weigh {file}")
def weigh(study: Study, file: PhotoFile, factor: int = 1) -> Weight:
    return Weight(factor * study.path(file).stat().st_size)


def test_its_key_and_its_place_in_an_export(swatches, tmp_path):
    opened = fieldmarks.open_study(Colours(), swatches, size=SIDE)
    study, (kept, edited) = opened.study, (f"{COLOURS[0]}/0-{n}.png" for n in range(2))
    weights = [weigh(study, kept), weigh(study, kept, factor=2), weigh(study, edited)]
    assert weigh.stored(study, kept, 1) == weights[0] != weights[1]
    swatch(0, 1).save(swatches / edited)
    opened.export(path := tmp_path / "sent.fieldmarks")
    received = fieldmarks.import_study(path).study
    assert [weigh.stored(received, kept), weigh.stored(received, kept, 2)] == weights[:2]
    assert weigh.stored(study, edited) is None and weigh.stored(received, edited) is None
