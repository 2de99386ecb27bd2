"""Checkpoints with more in them, under other keys, or of another kind."""

import argparse
import collections
import io
import pickle
import re
import sys
import textwrap
import types
import zipfile

import numpy as np
import pytest
import torch
import torchvision
from torch import nn

from fieldmarks.errors import FieldmarksError
from fieldmarks.models.checkpoints import read_checkpoint
from fieldmarks.models.matching import fits, load_weights, module_keys

NET = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(4, 2))
CALLS = []


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    """So that this file's classes can be pickled."""
    monkeypatch.setitem(sys.modules, __name__, types.SimpleNamespace(**globals()))


class Config(dict):
    """As EasyDict and yacs make them: a dictionary with attributes."""

    def __init__(self, **entries):
        super().__init__(entries)
        self.frozen = True


class Calls:
    def __reduce__(self):
        return record_call, ()


def record_call():
    CALLS.append(1)


def assert_same(state, expected):
    torch.testing.assert_close(state, dict(expected), rtol=0, atol=0)


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("is_zip", [True, False])
def test_whatever_is_saved_beside_the_weights_is_read_and_none_of_it_runs(tmp_path, protocol, is_zip):
    optimizer = torch.optim.Adam(NET.parameters())
    NET[3](torch.ones(4)).sum().backward()
    optimizer.step()
    state = NET.state_dict(keep_vars=True) | {"view.weight": torch.arange(12).bfloat16().view(3, 4).T[1:]}
    content = {
        "model": state,
        "history": collections.defaultdict(list, loss=[np.float32(1)], recent=collections.deque([1, 2])),
        "cfg": Config(classes=("b", "a"), data=Config(img_size=64)),
        "args": argparse.Namespace(arch="resnet18", tags={"x"}, device=torch.device("cpu")),
        "optimizer": optimizer,
        "scheduler": torch.optim.lr_scheduler.StepLR(optimizer, 1),
        "criterion": nn.CrossEntropyLoss(torch.ones(2)),
        "hook": Calls(),
    }
    torch.save(content, tmp_path / "a.pt", pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
    found, beside = read_checkpoint(tmp_path / "a.pt")
    assert_same(found, state)
    assert beside["cfg"] == {"classes": ["b", "a"], "data": {"img_size": 64}}
    assert (beside["args"]["arch"], beside["history"]["recent"], CALLS) == ("resnet18", [1, 2], [])


@pytest.mark.filterwarnings("ignore")  # on TorchScript's future, and on the old container's source check
@pytest.mark.parametrize(
    "save",
    [
        lambda path: torch.save(NET, path),
        lambda path: torch.save(NET, path, _use_new_zipfile_serialization=False),
        lambda path: torch.save({"loss": nn.MSELoss(), "run": {"model": NET}}, path, pickle_protocol=4),
        lambda path: torch.save(argparse.Namespace(model=NET), path),
        lambda path: path.write_bytes(pickle.dumps(NET.state_dict())),
        lambda path: path.write_bytes(pickle.dumps(NET)),
        lambda path: torch.jit.save(torch.jit.trace(NET.eval(), torch.ones(1, 3, 3, 3)), path),
    ],
)
def test_the_advice_converts_that_very_file(tmp_path, monkeypatch, save):
    monkeypatch.chdir(tmp_path)
    save(path := tmp_path / "it's.pt")
    with pytest.raises(FieldmarksError) as refusal:
        read_checkpoint(path)
    exec(textwrap.dedent(str(refusal.value).partition("\n")[2]), {})
    assert_same(read_checkpoint(tmp_path / "weights.pt")[0], NET.state_dict())


def zipped():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("cats/1.jpg", "x")
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"\x08\x08\x12\x07pytorch", "ONNX"),
        (b"\x89HDF\r\n", "Keras"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"\xff\xd8\xff\xe0", "not a checkpoint"),
        (zipped(), "zip of other files"),
    ],
)
def test_other_files_are_called_what_they_are(tmp_path, content, kind):
    (tmp_path / "best.pt").write_bytes(content)
    with pytest.raises(FieldmarksError, match=kind):
        read_checkpoint(tmp_path / "best.pt")


def test_an_ultralytics_file_is_named(tmp_path, monkeypatch):
    for name in ("ultralytics", "ultralytics.tasks"):
        monkeypatch.setitem(sys.modules, name, module := types.ModuleType(name))
    module.Model = type("Model", (nn.Sequential,), {"__module__": module.__name__})
    torch.save({"model": module.Model(*NET), "train_args": {"task": "classify"}}, tmp_path / "best.pt")
    with pytest.raises(FieldmarksError, match="is an Ultralytics model"):
        read_checkpoint(tmp_path / "best.pt")


def test_a_backbone_of_numbered_children_computes_the_same():
    trained, fresh = torchvision.models.resnet18().eval(), torchvision.models.resnet18().eval()
    head = nn.Sequential(nn.Dropout(), nn.Flatten(), nn.Linear(512, 3)).eval()
    backbone, images = nn.Sequential(*list(trained.children())[:-1]), torch.randn(2, 3, 32, 32)
    for own in (nn.ModuleDict({"features": backbone, "head": head}), nn.Sequential(*backbone, *head)):
        load_weights(fresh, own.state_dict(), architecture="resnet18")
        assert fresh(images).equal(head(backbone(images)))


def test_densenets_old_spelling_and_googlenet_without_its_auxiliary_heads():
    with torch.device("meta"):
        densenet = torchvision.models.densenet121()
        full, lean = (torchvision.models.googlenet(aux_logits=on, init_weights=False) for on in (True, False))
    keys = [key for key in densenet.state_dict() if "batches" not in key]
    old = {re.sub(r"(layer\d+\.[a-z]+)([12])", r"\1.\2", key): key for key in keys}
    assert "features.denseblock1.denselayer1.norm.1.weight" in old
    assert module_keys(densenet, {key: densenet.state_dict()[name] for key, name in old.items()}) == old
    assert fits(full, lean.state_dict())
    own = nn.ModuleDict({"aux1": nn.Linear(1, 1), "body": nn.Linear(1, 1)})
    with pytest.raises(FieldmarksError, match=r"missing keys: aux1\.weight"):
        load_weights(own, own["body"].state_dict(prefix="body."), architecture="own")
