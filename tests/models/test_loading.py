import argparse
import copy
import os

import pytest
import torch
import torchvision
from safetensors.torch import save_file

from fieldmarks.errors import FieldmarksError
from fieldmarks.models.loading import load_module
from fieldmarks.models.spec import ModelSpec
from support.networks import with_statistics

IMAGES = torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))


def prefixed(state, prefix):
    return {prefix + key: value for key, value in state.items()}


def dcne_layout(state):
    return {
        key.replace("fc.", "classifier.0.") if key.startswith("fc.") else f"features.module.{key}": value
        for key, value in state.items()
    }


WAYS = {
    "bare": lambda state: state,
    "timm": lambda state: {
        "epoch": 3,
        "args": argparse.Namespace(lr=0.1),
        "state_dict": state,
        "state_dict_ema": {key: value * 0 for key, value in state.items()},
    },
    "lightning": lambda state: {"state_dict": prefixed(state, "model."), "optimizer_states": [{}]},
    "script": lambda state: {
        "model_state_dict": prefixed(state, "module."),
        "optimizer": {"state": {0: {"step": torch.ones(1)}}},
    },
    "compiled": lambda state: {"model": prefixed(state, "_orig_mod.module.")},
    "dcne": lambda state: {"state_dict": dcne_layout(state)},
    "half": lambda state: {
        key: value.half() if value.is_floating_point() else value for key, value in state.items()
    },
}


@pytest.fixture(scope="module")
def trained():
    torch.manual_seed(0)
    return with_statistics(torchvision.models.resnet18(num_classes=7), 64).half().float()


def loaded(path, architecture=""):
    return load_module(ModelSpec(architecture, str(path))).module.eval()


@pytest.mark.parametrize("way", [*WAYS, "safetensors"])
def test_each_way_of_saving_gives_the_same_model(way, trained, tmp_path):
    path = tmp_path / "weights.bin"
    save_file(trained.state_dict(), path) if way == "safetensors" else torch.save(
        WAYS[way](trained.state_dict()), path
    )
    assert loaded(path)(IMAGES).equal(trained(IMAGES))
    assert loaded(path, "timm/resnet18")(IMAGES).equal(trained(IMAGES))


def test_one_logit_becomes_two_classes_and_one_channel_grey_photos(trained, tmp_path):
    module = copy.deepcopy(trained)
    module.fc, module.conv1 = torch.nn.Linear(512, 1), torch.nn.Conv2d(1, 64, 7, 2, 3, bias=False)
    torch.save(module.state_dict(), path := tmp_path / "binary.pt")
    again = load_module(ModelSpec("", str(path)))
    classifier = again.classifier(again.preprocessing({"size": 64}), device="cpu", classes=None)
    torch.testing.assert_close(
        classifier.probabilities(IMAGES[:, :1])[:, 1], module(IMAGES[:, :1]).sigmoid()[:, 0]
    )


def test_an_unmatched_key_is_named(trained, tmp_path):
    torch.save({**trained.state_dict(), "extra.weight": torch.ones(2)}, path := tmp_path / "extra.pt")
    with pytest.raises(FieldmarksError, match=r"extra\.weight"):
        loaded(path, "torchvision/resnet18")


def test_the_wrong_architecture_gets_a_suggestion(trained, tmp_path):
    torch.save(trained.state_dict(), path := tmp_path / "weights.pt")
    with pytest.raises(FieldmarksError, match="fit torchvision/resnet18"):
        loaded(path, "timm/resnet34")


def test_a_pickled_model_gets_the_lines_that_convert_it(trained, tmp_path):
    torch.save(trained, path := tmp_path / "whole.pt")
    with pytest.raises(FieldmarksError, match=r"torch\.save\(model\.state_dict\(\)"):
        loaded(path)


def test_no_code_in_a_checkpoint_runs(trained, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "ran"),)

    torch.save({"state_dict": trained.state_dict(), "hook": MakesFolder()}, path := tmp_path / "weights.pt")
    with pytest.raises(FieldmarksError, match="never unpickles"):
        loaded(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [b"", b"not a checkpoint", b"PK\x03\x04 cut short"])
def test_other_files_are_refused(content, tmp_path):
    (path := tmp_path / "weights.pt").write_bytes(content)
    with pytest.raises(FieldmarksError, match=r"weights\.pt"):
        loaded(path)


@pytest.mark.parametrize(
    "name", ["timm/hf-hub:someone/model", "timm/resnet1", "resnet18", "torchvision/nope"]
)
def test_only_registered_names_are_built(name):
    with pytest.raises(FieldmarksError, match=r"has no model|not a model name"):
        load_module(ModelSpec(name))
