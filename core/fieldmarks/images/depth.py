"""Images with more than 8 bits to a channel."""

from collections.abc import Iterable

import numpy as np

ValueRange = tuple[float, float]  # the values that become black and white

USUAL_TOPS = (1, 255, 4095, 65535)  # floats, and 8, 12 and 16 bits
STRAY_SHARE = 0.001  # of the pixels; a few hot or dead ones must not set the range
SLACK = 0.1  # of a range of no usual kind, which a further image may pass before it is widened


def own_range(values: np.ndarray) -> ValueRange:
    """The smallest usual range that holds the values; failing that, their own."""
    low = float(np.quantile(values, STRAY_SHARE, method="lower"))
    high = float(np.quantile(values, 1 - STRAY_SHARE, method="higher"))
    tops = [top for top in USUAL_TOPS if high <= top and (top > 1 or values.dtype.kind == "f")]
    return (0, tops[0]) if low >= 0 and tops else (low, high)


def common_range(ranges: Iterable[ValueRange]) -> ValueRange:
    lows, highs = zip(*ranges, strict=True)
    return min(lows), max(highs)


def holds(outer: ValueRange, inner: ValueRange) -> bool:
    slack = SLACK * (outer[1] - outer[0])
    return outer[0] - slack <= inner[0] and inner[1] <= outer[1] + slack


def as_bytes(values: np.ndarray, value_range: ValueRange) -> np.ndarray:
    low, high = value_range
    return (
        np.rint((values.astype(np.float32) - low) * (255 / ((high - low) or 1))).clip(0, 255).astype(np.uint8)
    )
