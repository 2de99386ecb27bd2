"""Which photos, classes and outputs a study gets from files as they lie."""

import io
import os
import shutil
import sys
import zipfile

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from torch import nn

import fieldmarks
from fieldmarks import FieldmarksError, open_study
from fieldmarks.images import Preprocessing, load_photo
from fieldmarks.models.input_transform import was_transformed
from fieldmarks.study import uploads
from fieldmarks.study.model import model_of
from fieldmarks.study.trash import delete_study
from fieldmarks.ui.text import without_own_folders
from support.swatches import COLOURS, SIDE, Colours, accuracies

NUMBERS = [str(n) for n in range(12)]
PLAIN = {"size": SIDE, "fit": "squash"}


def greys(order):
    """Output k is the likeliest for photos of the grey `20 * int(order[k])`."""
    levels = torch.tensor([20 * int(label) / 255 for label in order])
    head = nn.Linear(1, len(order))
    head.weight.data, head.bias.data = 2 * levels[:, None], -(levels**2)
    body = nn.Conv2d(3, 1, 2, 2, bias=False)
    body.weight.data.fill_(1 / 12)
    return nn.Sequential(body, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), head)


def open_greys(order, images, **options):
    return open_study(greys(order), images, mean=(0,) * 3, std=(1,) * 3, **PLAIN, **options)


def targets(study):
    return {label: (one.target.output, one.accuracy) for label, one in study.classes().items()}


@pytest.fixture
def numbered(tmp_path):
    for label in NUMBERS:
        (tmp_path / "greys" / label).mkdir(parents=True)
        for n in range(2):
            Image.new("L", (8, 8), 20 * int(label) + n).save(tmp_path / f"greys/{label}/{n}.png")
    rows = (f"greys/{label}/{n}.png {label}" for label in NUMBERS for n in range(2))
    (tmp_path / "list.txt").write_text("\n".join(rows))
    return tmp_path


@pytest.mark.parametrize("names", [None, list("abcdefghijkl")])
@pytest.mark.parametrize("source", ["greys", "list.txt"])
@pytest.mark.parametrize("order", [NUMBERS, sorted(NUMBERS)], ids=["by value", "as text"])
def test_numbered_classes_get_the_outputs_that_they_were_trained_for(numbered, order, source, names):
    study = open_greys(order, numbered / source, class_names=names)
    assert targets(study) == {label: (output, 1) for output, label in enumerate(order)}
    assert all(one.target.reason != "most predicted" for one in study.classes().values())


@pytest.mark.parametrize(("source", "order"), [("greys", sorted(NUMBERS)), ("list.txt", NUMBERS)])
def test_a_model_that_tells_nothing_leaves_the_order_that_is_usual_for_the_source(numbered, source, order):
    assert open_greys(["0"] * 12, numbered / source).study.record.outputs.names == order


def test_numbers_may_count_from_one_and_cover_only_some_outputs(numbered):
    for label in NUMBERS[:1] + NUMBERS[7:]:
        shutil.rmtree(numbered / "greys" / label)
    outputs = open_greys(NUMBERS[1:], numbered / "greys").study.record.outputs
    assert outputs.numbered == {str(n): n - 1 for n in range(1, 7)}


def test_the_columns_of_a_one_hot_table_are_in_the_outputs_order(swatches):
    order = (2, 0, 1)
    rows = [
        f"{path.relative_to(swatches)},{','.join(str(int(COLOURS[k] == path.parent.name)) for k in order)}"
        for path in swatches.glob("*/*.png")
    ]
    (swatches / "t.csv").write_text("\n".join([",".join(["file", *(COLOURS[k] for k in order)]), *rows]))
    assert accuracies(open_study(Colours(order), swatches / "t.csv", **PLAIN)) == [1, 1, 1]


@pytest.fixture
def flat(swatches):
    (folder := swatches.with_name("train")).mkdir()
    for path in swatches.glob("*/*.png"):
        shutil.copy(path, folder / f"{'abc'[int(path.name[0])]}.{path.name[2:]}")
    return folder


def test_classes_in_file_names_are_taken_if_the_model_agrees_and_else_offered(flat):
    study = open_study(Colours(), flat, **PLAIN)
    assert targets(study) == {"a": (0, 1), "b": (1, 1), "c": (2, 1)}
    assert open_study(Colours(), flat / "{class}.#", **PLAIN).study.id == study.study.id
    assert open_study(Colours(), flat / "*", **PLAIN).labels == ["output 0", "output 1", "output 2"]
    said = []
    other = open_study(Colours((1, 2, 0)), flat, progress=lambda one: said.append(one.stage), **PLAIN)
    assert not other.study.catalogue.classes and any(f"{flat}/{{class}}.#" in line for line in said)


def test_a_table_beside_unlabelled_photos_is_taken_and_its_gaps_are_counted(flat):
    rows = [f"{path.name},{path.name[0]}x" for path in sorted(flat.iterdir())[1:]]
    flat.with_suffix(".csv").write_text("\n".join(["file,label", "gone.png,ax", *rows]))
    study = open_study(Colours(), flat, **PLAIN)
    assert study.labels == ["ax", "bx", "cx"]
    assert study.left_out == [
        "Left out rows whose photo is missing: 1, such as gone.png.",
        "Left out photos that the table doesn't list: 1, such as a.0.png.",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
def test_names_that_are_not_utf_8_go_through_reports_and_exports(swatches, tmp_path):
    folder = (swatches / COLOURS[1]).rename(swatches / os.fsdecode(b"2 gr\xfcn"))
    (folder / "1-0.png").rename(folder / os.fsdecode(b"m\xe9sange.png"))
    (folder / "1-1.png").rename(folder / "really%E9.png")
    (folder / os.fsdecode(b"cass\xe9.png")).write_text("damaged")
    study = open_study(Colours(), swatches, **PLAIN)
    assert accuracies(study) == [1, 1, 1]
    assert {"2 gr%FCn/m%E9sange.png", "2 gr%FCn/really%E9.png"} < set(study.discover("2 gr%FCn").files)
    study.discover(COLOURS[0]).report(tmp_path / "report.html")
    study.export(tmp_path / "a.fieldmarks")
    assert fieldmarks.import_study(tmp_path / "a.fieldmarks").labels == study.labels


def trained_googlenet(photos, *, transform_input):
    net = torchvision.models.googlenet(
        num_classes=3, aux_logits=False, transform_input=transform_input, init_weights=False
    )
    seen = Preprocessing(64, "squash")
    pixels = np.stack([seen.render(load_photo(path)) for path in photos.glob("*/*.png")])
    images = torch.tensor(seen.normalise(pixels))
    with torch.no_grad():
        for _ in range(60):
            net.conv1(net._transform_input(images))
    return net.eval(), images


@pytest.mark.parametrize("transform_input", [False, True])
def test_inceptions_input_transform_is_as_in_training(swatches, tmp_path, transform_input):
    net, images = trained_googlenet(swatches, transform_input=transform_input)
    torch.save(net.state_dict(), path := tmp_path / "best.pt")
    study = open_study("torchvision/googlenet", swatches, weights=path, size=64, fit="squash").study
    study.model = None  # as another process loads it
    assert model_of(study).loaded.module.transform_input == transform_input
    assert was_transformed(net, net.state_dict(), images * 10) is None


def test_where_the_statistics_do_not_tell_the_transform_is_asked_for(swatches, tmp_path):
    net, _ = trained_googlenet(swatches, transform_input=False)
    net.conv1.bn.running_var *= 100
    torch.save(net.state_dict(), path := tmp_path / "best.pt")
    with pytest.raises(FieldmarksError, match=r"googlenet\.transformed.*googlenet\.plain"):
        open_study("torchvision/googlenet", swatches, weights=path, size=64)


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return content


def kept_uploads(own_folders):
    return len(list((own_folders / "home/uploads").glob("*")))


def test_an_upload_is_kept_once_and_only_if_a_study_uses_it(swatches, own_folders, monkeypatch):
    files = [
        (str(path.relative_to(swatches)), io.BytesIO(path.read_bytes())) for path in swatches.glob("*/*")
    ]
    first, again = (uploads.store_uploads(order) for order in (files, files[::-1]))
    assert first == again and kept_uploads(own_folders) == 1
    delete_study(open_study(Colours(), first, **PLAIN).study.id)  # it can be moved back from the trash
    failed, abandoned = (uploads.store_uploads([(name, io.BytesIO(b"x"))]) for name in ("a.pt", "b.pt"))
    uploads.discard_uploads(str(failed), str(first))
    assert [path.exists() for path in (first, failed, abandoned)] == [True, False, True]
    monkeypatch.setattr(uploads, "UNUSED_SECONDS", -1)
    uploads.store_uploads(files)
    assert first.exists() and not abandoned.exists()
    assert without_own_folders(f"{first} lacks {first / 'a.jpg'}") == "The upload lacks a.jpg"


def test_the_wrong_upload_for_a_checkpoint_is_named_and_not_kept(own_folders):
    for name, content, message in [
        ("a.JPG", io.BytesIO(b"x"), "a.JPG is a picture"),
        ("cats.zip", zipped(**{"cats/1.jpg": "x"}), "cats.zip holds no checkpoint"),
        ("cut.zip", io.BytesIO(b"x"), "cannot be unpacked"),
    ]:
        with pytest.raises(FieldmarksError, match=message):
            uploads.store_checkpoint(name, content)
    assert kept_uploads(own_folders) == 0
    assert uploads.store_checkpoint("run.zip", zipped(**{"best.pt": "w", "log.txt": ""})).name == "best.pt"
