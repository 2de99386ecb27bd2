"""How a study names its model. Nothing here imports PyTorch."""

import re
from dataclasses import dataclass

DEMO = "demo"
IN_MEMORY = "in memory"
EXPORTED = "exported"
SAVED_TRANSFORMER = "transformers"  # its folder says which
CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt", ".safetensors", ".tar", ".bin", ".onnx")

PRETRAINED = (
    "timm/resnet34.tv_in1k",
    "timm/resnet18.tv_in1k",
    "timm/resnet50.tv_in1k",
    "timm/resnet50.a1_in1k",
    "timm/vgg16.tv_in1k",
    "timm/densenet121.tv_in1k",
    "timm/mobilenetv3_large_100.ra_in1k",
    "timm/efficientnet_b0.ra_in1k",
    "timm/convnext_tiny.fb_in1k",
    "timm/inception_v3.tv_in1k",
    "timm/vit_small_patch16_224.augreg_in21k_ft_in1k",
    "timm/deit_tiny_patch16_224.fb_in1k",
    "google/vit-base-patch16-224",
    "microsoft/swin-tiny-patch4-window7-224",
    "torchvision/resnet18",
    "torchvision/resnet34",
    "torchvision/resnet50",
)
# Where torchvision and timm use the same keys, they also compute the same thing.
_COMMON = {
    "torchvision": (
        "resnet18 resnet34 resnet50 resnet101 resnet152 resnext50_32x4d resnext101_32x8d wide_resnet50_2 "
        "wide_resnet101_2 alexnet vgg11 vgg13 vgg16 vgg19 vgg11_bn vgg13_bn vgg16_bn vgg19_bn densenet121 "
        "densenet161 densenet169 densenet201 mobilenet_v2 mobilenet_v3_small mobilenet_v3_large "
        "efficientnet_b0 efficientnet_b1 efficientnet_b2 efficientnet_b3 efficientnet_b4 "
        "efficientnet_v2_s convnext_tiny convnext_small convnext_base inception_v3 googlenet "
        "regnet_x_400mf regnet_x_800mf regnet_y_400mf regnet_y_800mf vit_b_16 vit_b_32 swin_t swin_s swin_b"
    ),
    "timm": (
        "resnet18d resnet26 resnet34d resnet50d seresnet50 seresnext50_32x4d vgg11 vgg13 vgg16 vgg19 "
        "vgg16_bn vgg19_bn mobilenetv2_100 mobilenetv3_small_100 mobilenetv3_large_100 efficientnet_b0 "
        "efficientnet_b1 efficientnet_b2 efficientnet_b3 efficientnet_b4 tf_efficientnetv2_s "
        "convnext_atto convnext_femto convnext_pico convnext_nano convnext_tiny convnext_small "
        "convnext_base regnetx_002 regnetx_004 regnety_002 regnety_004 regnety_008 regnety_016 "
        "vit_tiny_patch16_224 vit_small_patch16_224 vit_base_patch16_224 vit_base_patch32_224 "
        "swin_tiny_patch4_window7_224 swin_small_patch4_window7_224 swin_base_patch4_window7_224"
    ),
}
ARCHITECTURES = [f"{library}/{name}" for library, names in _COMMON.items() for name in names.split()]
# These have the same keys and shapes, but pad or normalise in another way.
TWINS = {
    f"timm/{name}": f"timm/{twin}"
    for name, twin in {
        **{f"efficientnet_b{n}": f"tf_efficientnet_b{n}" for n in range(5)},
        **{f"mobilenetv3_{size}_100": f"tf_mobilenetv3_{size}_100" for size in ("small", "large")},
        **{f"vit_{size}_patch16_224": f"deit_{size}_patch16_224" for size in ("tiny", "small", "base")},
        "tf_efficientnetv2_s": "efficientnetv2_s",
    }.items()
}

# torchvision builds these with `transform_input` if it loads their published weights, and without if not.
TRANSFORMING = ("torchvision/inception_v3", "torchvision/googlenet")
PLAIN, TRANSFORMED = ".plain", ".transformed"  # endings of those names that say which
VARIANTS = [name + ending for name in TRANSFORMING for ending in (TRANSFORMED, PLAIN)]


@dataclass(frozen=True)
class ModelSpec:
    architecture: str  # timm/NAME, torchvision/NAME, OWNER/NAME, module:factory, or one of the names above
    weights: str | None = None
    weights_digest: str | None = None
    code_folder: str | None = None  # where a factory's module is imported from
    output: str | None = None  # which of the things that the model returns, if the user said
    multi_label: bool | None = None  # if the user said


def is_factory(architecture: str) -> bool:
    return ":" in architecture and not architecture.startswith(("timm/", "torchvision/"))


def is_hub_name(architecture: str) -> bool:
    """Of a model on the Hugging Face hub."""
    is_name = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", architecture, re.ASCII)
    return bool(is_name) and not architecture.startswith(("timm/", "torchvision/"))
