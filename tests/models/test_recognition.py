"""A checkpoint opens as the model that was trained, or the user is asked."""

import argparse
import json
from collections import defaultdict

import pytest
import timm
import torch
import yaml
from safetensors.torch import save_file

import fieldmarks
from fieldmarks.models.architectures import outline
from fieldmarks.models.loading import load_module
from fieldmarks.models.spec import ARCHITECTURES, TWINS, ModelSpec
from support.networks import with_statistics

NAME = "tf_efficientnet_b0"
SETTINGS = {"input_size": [3, 64, 64], "mean": [0.5] * 3, "std": [0.25] * 3, "crop_pct": 1.0}


@pytest.fixture(scope="module")
def trained():
    torch.manual_seed(0)
    return with_statistics(timm.create_model(NAME, num_classes=3), 64)


def in_arguments(state, path):
    torch.save({"state_dict": state, "args": argparse.Namespace(model=NAME, img_size=None, **SETTINGS)}, path)


def in_hyper_parameters(state, path):
    torch.save(
        {"state_dict": state, "hyper_parameters": {"model_name": f"{NAME}.ns_jft_in1k", **SETTINGS}}, path
    )


def in_metadata(state, path):
    save_file(
        state, path, {"architecture": NAME, **{key: json.dumps(value) for key, value in SETTINGS.items()}}
    )


def in_config(state, path):
    save_file(state, path)
    path.with_name("config.json").write_text(json.dumps({"architecture": NAME, "pretrained_cfg": SETTINGS}))


def in_yaml(state, path):
    torch.save(state, path)
    path.with_name("args.yaml").write_text(yaml.safe_dump({"model": NAME, **SETTINGS}))


@pytest.mark.parametrize("save", [in_arguments, in_hyper_parameters, in_metadata, in_config, in_yaml])
def test_what_was_saved_about_the_model_is_used(save, trained, tmp_path):
    save(trained.state_dict(), path := tmp_path / "weights")
    loaded, images = load_module(ModelSpec("", str(path))), torch.randn(2, 3, 64, 64)
    seen = loaded.preprocessing({})
    assert (seen.size, seen.mean, seen.std, seen.crop_fraction) == (64, (0.5,) * 3, (0.25,) * 3, 1)
    assert loaded.module.eval()(images).equal(trained(images))
    assert loaded.preprocessing({"size": 96}).size == 96


def test_twins_are_asked_about_and_another_models_config_is_ignored(trained, swatches, tmp_path):
    torch.save(
        {"state_dict": trained.state_dict(), "mean": 0.31, "arch": "my net"}, path := tmp_path / "best.pt"
    )
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"architecture": "resnet18", "pretrained_cfg": SETTINGS}))
    with pytest.raises(fieldmarks.FieldmarksError, match=f"both timm/efficientnet_b0 and timm/{NAME}"):
        fieldmarks.open_study(None, swatches, weights=path)
    assert (
        fieldmarks.open_study(f"timm/{NAME}", swatches, weights=path).study.record.preprocessing.size == 224
    )
    config.write_text(json.dumps({"architecture": NAME, "pretrained_cfg": SETTINGS}))
    assert fieldmarks.open_study(f"timm/{NAME}", swatches, weights=path).study.record.preprocessing.size == 64


def test_the_check_names_what_contradicts_the_checkpoint(trained, tmp_path):
    in_arguments(trained.state_dict(), path := tmp_path / "last.pth.tar")
    first = fieldmarks.check_model("timm/efficientnet_b0", weights=path, size=48).checks[0]
    assert first.status == "warning" and f"it is timm/{NAME}" in first.text and "64, not 48" in first.text


def test_the_listed_twins_are_all_the_common_architectures_that_share_their_shapes():
    by_shapes = defaultdict(list)
    for name in [*ARCHITECTURES, *TWINS.values()]:
        by_shapes[frozenset((key, one.shape) for key, one in outline(name)[0].state_dict().items())].append(
            name
        )
    assert {tuple(names) for names in by_shapes.values() if len(names) > 1} == set(TWINS.items())
