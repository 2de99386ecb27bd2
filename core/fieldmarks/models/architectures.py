"""Building a named architecture, with the preprocessing that its own config asks for."""

import difflib
import importlib
import sys
from dataclasses import replace

import torch
from torch import nn

from fieldmarks import demo
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Preprocessing
from fieldmarks.models.checkpoints import StateDict
from fieldmarks.models.matching import fits
from fieldmarks.models.spec import ARCHITECTURES, DEMO, ModelSpec, is_factory


def build(spec: ModelSpec) -> tuple[nn.Module, Preprocessing]:
    """The module, with published weights unless the spec has its own."""
    library, _, name = spec.architecture.partition("/")
    if spec.architecture == DEMO:
        from fieldmarks.demo.network import DemoNet

        return DemoNet(), Preprocessing(size=demo.INPUT_SIZE, fit="squash", mean=demo.MEAN, std=demo.STD)
    if is_factory(spec.architecture):
        module = _from_factory(spec)
        return module, configured_preprocessing(module)
    if library not in ("timm", "torchvision") or not name:
        raise FieldmarksError(
            f"{spec.architecture!r} is not a model name. Write timm/NAME, "
            "torchvision/NAME or module:factory, "
            "for example timm/resnet34.tv_in1k."
        )
    try:
        return (_from_timm if library == "timm" else _from_torchvision)(name, pretrained=spec.weights is None)
    except FieldmarksError:
        raise
    except Exception as error:  # each library and hub client has errors of its own
        raise FieldmarksError(
            f"Cannot get the pretrained weights of {spec.architecture}: {str(error).splitlines()[0]} "
            "Check the network connection, or give a checkpoint."
        ) from error


def suggest_architecture(state: StateDict) -> str | None:
    """The first common architecture that takes every key of the checkpoint."""
    for architecture in ARCHITECTURES:
        library, _, name = architecture.partition("/")
        with torch.device("meta" if "regnet" not in name else "cpu"):  # its widths are computed in torch
            module = (_from_timm if library == "timm" else _from_torchvision)(name, pretrained=False)[0]
        if fits(module, state):
            return architecture
    return None


def configured_preprocessing(module: nn.Module) -> Preprocessing:
    """What a timm model's config says; for any other module, ImageNet's usual settings."""
    config = getattr(module, "pretrained_cfg", None)
    if not config:
        return Preprocessing()
    return Preprocessing(
        size=config["input_size"][-1],
        fit="squash" if config.get("crop_mode") == "squash" else "crop",
        crop_fraction=min(1.0, config["crop_pct"]),
        mean=config["mean"],
        std=config["std"],
        interpolation="bicubic" if config["interpolation"] == "bicubic" else "bilinear",
    )


def _from_timm(name: str, *, pretrained: bool) -> tuple[nn.Module, Preprocessing]:
    import timm

    # Only registered names: timm would also read "hf-hub:..." and "local-dir:..." as places to load from.
    known = timm.list_models() + timm.list_pretrained()
    if name not in known:
        raise _unknown("timm", name, known)
    module = timm.create_model(name, pretrained=pretrained)
    return module, configured_preprocessing(module)


def _from_torchvision(name: str, *, pretrained: bool) -> tuple[nn.Module, Preprocessing]:
    from torchvision import models

    if name not in models.list_models(models):
        raise _unknown("torchvision", name, models.list_models(models))
    weights = models.get_model_weights(name)["DEFAULT"]
    # Their published weights, which fine-tuning starts from, expect this input transform.
    options = (
        {"transform_input": True, "init_weights": False} if name in ("inception_v3", "googlenet") else {}
    )
    module = models.get_model(name, weights=weights if pretrained else None, progress=False, **options)
    config = weights.transforms()
    preprocessing = Preprocessing(
        size=config.crop_size[0],
        crop_fraction=config.crop_size[0] / config.resize_size[0],
        mean=config.mean,
        std=config.std,
    )
    bicubic = config.interpolation.value == "bicubic"
    return module, replace(preprocessing, interpolation="bicubic") if bicubic else preprocessing


def _unknown(library: str, name: str, known: list[str]) -> FieldmarksError:
    close = " or ".join(f"{library}/{match}" for match in difflib.get_close_matches(name, known, n=3))
    return FieldmarksError(f"{library} has no model {name!r}." + (f" Did you mean {close}?" if close else ""))


def _from_factory(spec: ModelSpec) -> nn.Module:
    module_name, _, factory = spec.architecture.partition(":")
    if spec.code_folder and spec.code_folder not in sys.path:
        sys.path.append(spec.code_folder)
    try:
        module = getattr(importlib.import_module(module_name), factory)()
    except Exception as error:  # the user's code may raise anything
        raise FieldmarksError(f"{spec.architecture} failed: {type(error).__name__}: {error}") from error
    if not isinstance(module, nn.Module):
        raise FieldmarksError(
            f"{spec.architecture} must return a torch.nn.Module, not {type(module).__name__}."
        )
    return module
