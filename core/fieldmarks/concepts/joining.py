"""Joining clusters that are pieces of one thing.

With more components than an image has parts, a part is cut into pieces, and each piece can form a cluster.
"""

import numpy as np
import scipy

from fieldmarks.concepts.density import NOISE
from fieldmarks.concepts.embedding import unit

JOINING_OVERLAP = 0.27


def component_overlaps(sketches: np.ndarray) -> np.ndarray:
    """`[images, components, h, w]` → the `[images, components, components]` cosines within each image."""
    flat = unit(sketches.reshape(*sketches.shape[:2], -1).astype(np.float32))
    return flat @ flat.transpose(0, 2, 1)


def join_overlapping(labels: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    """Join two clusters if, on average, the members of one overlap a member of the other in their image."""
    count = labels.max() + 1
    if count < 2:
        return labels
    images, components = np.nonzero(labels != NOISE)
    own = labels[images, components]
    best = np.zeros((len(own), count + 1), np.float32)  # the last column takes NOISE
    np.maximum.at(best, (np.arange(len(own))[:, None], labels[images]), overlaps[images, components])
    members = own == np.arange(count)[:, None]
    mean = members @ best[:, :count] / members.sum(1, keepdims=True).clip(min=1)
    _, joined = scipy.sparse.csgraph.connected_components(mean > JOINING_OVERLAP, directed=False)
    return np.append(joined, NOISE)[labels]
