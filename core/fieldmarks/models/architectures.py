"""Building a named architecture, with the preprocessing that its own config asks for."""

import difflib
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from fieldmarks import demo
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Preprocessing
from fieldmarks.models.spec import DEMO, PLAIN, TRANSFORMED, TRANSFORMING


def build(architecture: str, *, pretrained: bool) -> tuple[nn.Module, Preprocessing]:
    library, _, name = architecture.partition("/")
    if architecture == DEMO:
        from fieldmarks.demo.network import DemoNet

        return DemoNet(), Preprocessing(size=demo.INPUT_SIZE, fit="squash", mean=demo.MEAN, std=demo.STD)
    if library not in ("timm", "torchvision") or not name:
        raise FieldmarksError(
            f"{architecture!r} is not a model name. Write timm/NAME, "
            "torchvision/NAME, a Hugging Face OWNER/NAME or module:factory, "
            "for example timm/resnet34.tv_in1k."
        )
    try:
        return (_from_timm if library == "timm" else _from_torchvision)(name, pretrained=pretrained)
    except FieldmarksError:
        raise
    except Exception as error:  # each library and hub client has errors of its own
        raise FieldmarksError(
            f"Cannot get the pretrained weights of {architecture}: {str(error).splitlines()[0]} "
            "Check the network connection, or give a checkpoint."
        ) from error


def outline(architecture: str) -> tuple[nn.Module, Preprocessing]:
    """`build` for its keys and shapes alone, which is quick."""
    with torch.device("meta" if "regnet" not in architecture else "cpu"):  # its widths are computed in torch
        return build(architecture, pretrained=False)


def known_as(name: str) -> list[str]:
    """The architectures that a training script may mean by this name."""
    import timm
    from torchvision import models

    name = name.rpartition("/")[2].lower()
    timm_name = name if name in timm.list_pretrained() else name.partition(".")[0]
    return [
        *([f"torchvision/{name}"] if name in models.list_models(models) else []),
        *([f"timm/{timm_name}"] if timm.is_model(timm_name) else []),
    ]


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
    module: Any = timm.create_model(name, pretrained=pretrained)
    if not module.num_classes:
        if pretrained:
            raise FieldmarksError(
                f"timm/{name} is a backbone, with no classes to explain. Give a checkpoint with a head."
            )
        module.reset_classifier(2)  # which the checkpoint's then replaces
    return module, configured_preprocessing(module)


def _from_torchvision(name: str, *, pretrained: bool) -> tuple[nn.Module, Preprocessing]:
    from torchvision import models

    options = {}
    bare = name.removesuffix(PLAIN).removesuffix(TRANSFORMED)
    if f"torchvision/{bare}" in TRANSFORMING:
        name, options = bare, {"transform_input": not name.endswith(PLAIN), "init_weights": False}
    if name not in models.list_models(models):
        raise _unknown("torchvision", name, models.list_models(models))
    weights = models.get_model_weights(name)["DEFAULT"]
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
