"""How a study names its model. Nothing here imports PyTorch."""

from dataclasses import dataclass

DEMO = "demo"
IN_MEMORY = "in memory"
EXPORTED = "exported"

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
    "torchvision/resnet18",
    "torchvision/resnet34",
    "torchvision/resnet50",
)


@dataclass(frozen=True)
class ModelSpec:
    architecture: str  # timm/NAME, torchvision/NAME, module:factory, DEMO, IN_MEMORY or EXPORTED
    weights: str | None = None
    weights_digest: str | None = None
    code_folder: str | None = None  # where a factory's module is imported from


def is_factory(architecture: str) -> bool:
    return ":" in architecture and not architecture.startswith(("timm/", "torchvision/"))
