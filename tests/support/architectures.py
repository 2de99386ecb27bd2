"""Small models of the kinds that have no relevance rules, for 32 px images and three classes."""

import timm
import torch
import torch.nn.functional as F
import torchvision
from torch import nn


def trunk():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, 2, 1),
        nn.ReLU(),
        nn.Conv2d(8, 8, 3, 2, 1),
        nn.ReLU(),
        nn.Conv2d(8, 8, 3, 1, 1),
        nn.ReLU(),
    )


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk, self.head = trunk(), nn.Linear(8, 3)

    def pooled(self, x):
        return x.mean((2, 3))

    def forward(self, x):
        return self.head(self.pooled(self.trunk(x)))


class Cbam(Plain):
    def __init__(self):
        super().__init__()
        self.gate = nn.Conv2d(2, 1, 3, padding=1)

    def pooled(self, x):
        return (x * self.gate(torch.cat([x.mean(1, True), x.max(1, True)[0]], 1)).sigmoid()).mean((2, 3))


class Eca(Plain):
    def __init__(self):
        super().__init__()
        self.gate = nn.Conv1d(1, 1, 3, padding=1)

    def pooled(self, x):
        return (x * self.gate(x.mean((2, 3))[:, None]).sigmoid()[:, 0, :, None, None]).mean((2, 3))


class Gem(Plain):
    def pooled(self, x):
        return F.adaptive_avg_pool2d(x.clamp(min=1e-6).pow(3), 1).pow(1 / 3).flatten(1)


class Autocast(Plain):
    def forward(self, x):
        with torch.autocast("cpu", torch.bfloat16):
            return {"logits": super().forward(x)}


class Squeezed(Plain):
    def forward(self, x):
        return super().forward(x)[:, 0]


class Ensemble(nn.Module):
    def __init__(self):
        super().__init__()
        self.members = nn.ModuleList([Plain(), Gem()])

    def forward(self, x):
        return torch.stack([member(x) for member in self.members]).mean(0)


def timm_vit(**options):
    return timm.models.VisionTransformer(32, 4, num_classes=3, embed_dim=24, depth=2, num_heads=2, **options)


def torchvision_vit():
    module = torchvision.models.VisionTransformer(32, 4, 2, 2, 24, 48, num_classes=3)
    nn.init.normal_(module.heads.head.weight)  # it starts at zero
    return module


def timm_swin():
    return timm.models.SwinTransformer(
        32, 2, num_classes=3, embed_dim=12, depths=(2, 2), num_heads=(2, 2), window_size=4
    )


def hybrid():
    backbone = trunk()
    return timm_vit(
        embed_layer=lambda **options: timm.layers.HybridEmbed(backbone, **options | {"patch_size": 1})
    )


def dinov2(**options):
    from transformers import Dinov2Config, Dinov2ForImageClassification

    sizes = {
        "hidden_size": 24,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "image_size": 32,
        "patch_size": 4,
    }
    return Dinov2ForImageClassification(Dinov2Config(**sizes, num_labels=3, **options))


KINDS = [Cbam, Eca, Gem, Autocast, Ensemble, timm_vit, torchvision_vit, timm_swin, hybrid, dinov2]


def built(kind):
    torch.manual_seed(0)
    return kind().eval()
