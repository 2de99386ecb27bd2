"""Small hand-written CNNs that between them use every kind of layer."""

import torch
import torch.nn.functional as F
from torch import nn


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, 3, padding=1)
        self.norm = nn.BatchNorm2d(4)
        self.branch = nn.Conv2d(4, 6, 3, stride=2, padding=1)
        self.shortcut = nn.Conv2d(4, 6, 1, stride=2)
        self.twice = nn.Conv2d(6, 6, 3, padding=1)
        self.head = nn.Linear(6, 3)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.norm(self.stem(x)), inplace=True), 2)
        y = self.branch(x)
        y += self.shortcut(x)
        x = y.relu()
        x = torch.relu(x + self.twice(F.relu(self.twice(x))))
        return self.head(x.mean((2, 3)))


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, 3, stride=2, padding=1)
        self.depthwise = nn.Conv2d(4, 4, 3, padding=2, dilation=2, groups=4)
        self.squeeze = nn.Conv2d(4, 4, 1)
        self.grouped = nn.Conv2d(4, 4, 2, padding="same", groups=2)
        self.head = nn.Linear(4 * 9, 3)

    def forward(self, x):
        x = F.silu(self.stem(x))
        y = F.hardswish(self.depthwise(x))
        y = y * torch.sigmoid(self.squeeze(F.adaptive_avg_pool2d(y, 1)))
        return self.head(F.avg_pool2d(F.leaky_relu(x + self.grouped(y)), 2).flatten(1))


class Normed(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, 2, stride=2)
        self.layer_norm = nn.LayerNorm(4)
        self.pointwise = nn.Linear(4, 4)
        self.before = nn.BatchNorm2d(8)
        self.mix = nn.Conv2d(8, 4, 3)
        self.group_norm = nn.GroupNorm(2, 4)
        self.head = nn.Linear(4, 3)

    def forward(self, x):
        x = self.stem(x)
        y = F.gelu(self.pointwise(self.layer_norm(x.permute(0, 2, 3, 1)))).permute(0, 3, 1, 2)
        x = F.relu(self.before(torch.cat([x, x + 0.5 * y], 1)))
        x = self.group_norm(self.mix(F.pad(x, (1, 0, 1, 0))[:, :, 1:]))
        return self.head(F.dropout(F.adaptive_avg_pool2d(x, 1).view(len(x), -1), training=self.training))


def seeded(kind, seed=0):
    torch.manual_seed(seed)
    return with_statistics(kind(), 12)


def with_statistics(module, side):
    """Batch norms that have seen data, as a trained model's have."""
    for part in module.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.momentum = 1.0
            nn.init.uniform_(part.weight, 0.5, 1.5)
            nn.init.uniform_(part.bias, -0.2, 0.2)
    with torch.no_grad():
        module.train()(torch.randn(4, 3, side, side))
    return module.eval()
