"""Joining clusters that are pieces of one thing.

With more components than an image has parts, a part is cut into pieces, and each piece can form a cluster.
"""

import numpy as np
import scipy

from fieldmarks.concepts.density import NOISE
from fieldmarks.concepts.embedding import unit

SAME_LOOK = 0.9  # a cosine; distinct concepts of six models on cars and birds had up to 0.86


def component_overlaps(sketches: np.ndarray) -> np.ndarray:
    """`[images, components, h, w]` → the `[images, components, components]` cosines within each image."""
    flat = unit(sketches.reshape(*sketches.shape[:2], -1).astype(np.float32))
    return flat @ flat.transpose(0, 2, 1)


def join_overlapping(labels: np.ndarray, overlaps: np.ndarray, least: float) -> np.ndarray:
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
    return _joined(labels, mean > least)


def join_alike(labels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Smoothing can part one tight cluster into several, whose own unit points hardly differ."""
    members = labels.ravel() == np.arange(labels.max() + 1)[:, None]
    centres = unit(members @ points.reshape(labels.size, -1))
    return _joined(labels, centres @ centres.T > SAME_LOOK)


def _joined(labels: np.ndarray, are_linked: np.ndarray) -> np.ndarray:
    _, joined = scipy.sparse.csgraph.connected_components(are_linked, directed=False)
    return np.append(joined, NOISE)[labels]
