"""Classifiers of the transformers library, from its hub or a `save_pretrained` folder. Never remote code."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

from fieldmarks.errors import FieldmarksError, UnsupportedModelError
from fieldmarks.images import Preprocessing
from fieldmarks.models.statements import Statement

_UNKNOWN_STEPS = ("rescale_offset", "do_flip_channel_order", "include_top")
_BICUBIC = 3  # Pillow's number for it


def load_transformer(source: str, *, pretrained: bool = True) -> nn.Module:
    from transformers import AutoConfig, AutoModelForImageClassification, logging

    logging.disable_progress_bar()
    # A config can also name an attention kernel to download.
    options: dict[str, Any] = {"trust_remote_code": False, "attn_implementation": "eager"}
    try:
        if not pretrained:
            return AutoModelForImageClassification.from_config(
                AutoConfig.from_pretrained(source, trust_remote_code=False), **options
            )
        module, report = AutoModelForImageClassification.from_pretrained(
            source, output_loading_info=True, **options
        )
    except Exception as error:  # the library and the hub client have errors of their own
        if "remote_code" in str(error) or "custom code" in str(error):
            raise UnsupportedModelError(
                f"{source} needs its authors' own code, which Fieldmarks never runs. If you trust "
                "it, load it in a "
                "function of yours and give that as module:factory."
            ) from error
        advice = "" if Path(source).is_dir() else " Check its name and the network connection."
        raise FieldmarksError(
            f"Cannot load {source} as an image classifier: {str(error).strip().splitlines()[0]}{advice}"
        ) from error
    if missing := sorted(report["missing_keys"]):
        raise FieldmarksError(
            f"{source} has no weights for {', '.join(missing[:4])}. A backbone has no classes to explain; "
            "give a model whose head has been trained."
        )
    return module


def is_transformer(module: nn.Module) -> bool:
    return any(kind.__module__ == "transformers.modeling_utils" for kind in type(module).__mro__)


def config_statement(module: Any) -> Statement:
    names = [str(name) for _, name in sorted(module.config.id2label.items())]
    is_named = names != [f"LABEL_{number}" for number in range(len(names))]
    return Statement(
        "config.json", class_names=names if is_named else [], problem_type=module.config.problem_type
    )


def processor_preprocessing(module: Any) -> Preprocessing | None:
    """That of the image processor which was saved with it. None if there is none."""
    from transformers import AutoImageProcessor

    try:
        processor = AutoImageProcessor.from_pretrained(module.name_or_path, trust_remote_code=False).to_dict()
    except (OSError, ValueError):
        return None
    size, crop = processor.get("size") or {}, processor.get("do_center_crop") and processor.get("crop_size")
    short = size.get("shortest_edge")
    if crop:
        shape, fraction = (
            (crop["height"], crop["width"]),
            min(1.0, crop["height"] / (short or size["height"])),
        )
    elif short:  # ConvNeXt's and ResNet's crop to their size, but squash from 384 up
        shape, fraction = (short, short), processor.get("crop_pct") or 1.0
    else:
        shape, fraction = (size["height"], size["width"]), 1.0
    crops = bool(crop) or (short is not None and not (processor.get("crop_pct") and short >= 384))
    normalises = processor.get("do_normalize", True)
    mean, std = (processor["image_mean"], processor["image_std"]) if normalises else ((0,) * 3, (1,) * 3)
    scale = 255 * (processor.get("rescale_factor", 1 / 255) if processor.get("do_rescale", True) else 1)
    if odd := [step for step in _UNKNOWN_STEPS if processor.get(step)]:
        raise UnsupportedModelError(
            f"The model's image processor has a step that Fieldmarks lacks: {odd[0]}. Put it into a module "
            "around the model, and give that as module:factory."
        )
    mean, std = (tuple(round(one / scale, 9) for one in values) for values in (mean, std))
    seen = Preprocessing(shape, "crop" if crops else "squash", fraction, mean, std)
    return replace(seen, interpolation="bicubic") if processor.get("resample") == _BICUBIC else seen
