"""The traces that JPEG compression leaves in a photo."""

import numpy as np
from PIL import Image

MEASURED_SIDE = 512  # of the middle of a file, in which its blocks are looked for


def blockiness(photo: Image.Image) -> float:
    """How much larger the steps between JPEG's blocks of 8 are than those within them."""
    left, top = (max(0, side - MEASURED_SIDE) // 16 * 8 for side in photo.size)
    box = (left, top, min(photo.width, left + MEASURED_SIDE), min(photo.height, top + MEASURED_SIDE))
    grey = np.asarray(photo.crop(box).convert("L"), np.int16)
    if min(grey.shape) < 17:
        return 0.0
    steps = [np.abs(np.diff(grey, axis=axis)).clip(max=16).mean(1 - axis) + 0.2 for axis in (0, 1)]
    return float(np.mean([np.log(one[7::8].mean() / one[3::8].mean()) for one in steps]))
