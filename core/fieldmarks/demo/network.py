"""The demo's classifier."""

from torch import Tensor, nn

from fieldmarks.demo.species import SPECIES


class _Stage(nn.Module):
    """A convolution that halves the resolution, then a residual block.

    The block's skip connection is the identity: strided 1×1 ones would leave a grid of dots in the maps.
    """

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.down = nn.Conv2d(inputs, channels, 3, stride=2, padding=1, bias=False)
        self.bn0 = nn.BatchNorm2d(channels)
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(channels)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(channels)
        self.relu = nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        x = self.relu(self.bn0(self.down(x)))
        residual = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        return self.relu(x + residual)


class DemoNet(nn.Module):
    """A small residual CNN, from `n×3×128×128` normalised pictures to `n×6` logits ordered as `SPECIES`."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 16, 5, stride=2, padding=2, bias=False)
        self.bn1 = nn.BatchNorm2d(16)
        self.relu = nn.ReLU()
        self.layer1 = _Stage(16, 24)
        self.layer2 = _Stage(24, 48)
        self.layer3 = _Stage(48, 80)
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.fc = nn.Linear(80, len(SPECIES))

    def forward(self, x: Tensor) -> Tensor:
        x = self.relu(self.bn1(self.conv1(x)))
        x = self.layer3(self.layer2(self.layer1(x)))
        return self.fc(self.pool(x).flatten(1))
