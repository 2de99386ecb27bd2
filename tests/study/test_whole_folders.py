"""What a study makes of a large folder, of DICOM files, and of masks that are the object."""

from types import SimpleNamespace

import numpy as np
from PIL import Image

from fieldmarks import open_study
from fieldmarks.analyses.features import masks
from fieldmarks.analyses.predictions import sampled_files
from fieldmarks.images import Collection, Photo
from fieldmarks.study.catalogue import Catalogue
from fieldmarks.study.photos import model_pixels
from support.dicom import write_dicom
from support.swatches import COLOURS, SIDE, Colours


def test_every_photo_of_an_unlabelled_folder_is_predicted(tmp_path):
    photos = [Photo(f"{n}.jpg", None, None) for n in range(20_001)]
    assert (
        len(sampled_files(SimpleNamespace(catalogue=Catalogue(Collection(tmp_path, "", photos))))) == 20_001
    )


def test_a_value_range_replaces_the_window_of_dicom_files(tmp_path):
    write_dicom(tmp_path / "a.dcm", np.full((SIDE, SIDE), 200, np.uint16), WindowCenter=50, WindowWidth=100)
    studies = (open_study(Colours(), tmp_path, size=SIDE, value_range=one) for one in (None, (0, 1000)))
    assert [model_pixels(one.study, "a.dcm").max() for one in studies] == [255, 51]


def test_a_folder_of_masks_as_the_object(swatches, tmp_path):
    (tmp_path / "seg").mkdir()
    Image.fromarray(mask := np.tri(SIDE, dtype=bool)).save(tmp_path / "seg/0-0_seg0.png")
    source = tmp_path / "seg/{object}"
    study = open_study(Colours(), swatches, size=SIDE, fit="squash", annotations=source).study
    assert np.array_equal(masks(study, str(source), f"{COLOURS[0]}/0-0.png").whole_object(), mask)
