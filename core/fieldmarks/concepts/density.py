"""DBSCAN for every eps at once, so that eps can be searched for and changed at no cost."""

from collections.abc import Callable

import numpy as np
import scipy  # its parts load on first use, which the first page is spared

NOISE = -1
FEWEST_CONCEPTS, MOST_CONCEPTS = 3, 10
QUANTILES = np.linspace(0.05, 0.95, 46)


class Density:
    """DBSCAN's clusters at eps are the single-linkage clusters of mutual reachability, cut at eps."""

    def __init__(self, points: np.ndarray, min_size: int) -> None:
        """There must be at least `min_size` points, and at least two."""
        reach = scipy.spatial.distance.cdist(points, points)
        self.k_distances = np.partition(reach, min_size - 1, axis=1)[:, min_size - 1].copy()
        np.maximum(reach, self.k_distances, out=reach)
        self._anchors, self._joins_at = reach.argmin(1), reach.min(1)
        mutual = np.maximum(reach, self.k_distances[:, None], out=reach)
        self._tree = scipy.cluster.hierarchy.linkage(
            scipy.spatial.distance.squareform(mutual, checks=False), "single"
        )

    def labels(self, eps: float) -> np.ndarray:
        """Clusters numbered from 0, and `NOISE`."""
        clusters = scipy.cluster.hierarchy.fcluster(self._tree, eps, "distance")[self._anchors]
        labels, inside = np.full(len(clusters), NOISE), self._joins_at <= eps
        labels[inside] = np.unique(clusters[inside], return_inverse=True)[1]
        return labels


def best_eps(
    k_distances: np.ndarray,
    labels_at: Callable[[float], np.ndarray],
    is_spoiled: Callable[[np.ndarray], bool],
) -> float:
    """Cover many points with clusters of even size, few enough to take in at a glance, and not spoiled."""

    def merit(eps: float) -> tuple[bool, bool, float]:
        labels = labels_at(eps)
        sizes = np.bincount(labels[labels != NOISE])
        parts = sizes / sizes.sum()
        # Entropy alone would let one cluster swallow its neighbours for the sake of coverage.
        evenness = -(parts * np.log(parts)).sum() * (1 - parts.max(initial=0))
        return (
            not is_spoiled(labels),
            FEWEST_CONCEPTS <= len(sizes) <= MOST_CONCEPTS,
            sizes.sum() ** 3 * (evenness + 1e-3),
        )

    # Rounded up, so that the number that a page shows gives the same clusters.
    candidates = np.unique(np.ceil(np.quantile(k_distances, QUANTILES) * 1000 + 1e-6) / 1000)
    return max(candidates.tolist(), key=merit)


def nearest_core_labels(
    points: np.ndarray, cores: np.ndarray, core_labels: np.ndarray, eps: float
) -> np.ndarray:
    """DBSCAN's rule for a border point, applied to new points."""
    if not len(cores):
        return np.full(len(points), NOISE)
    distances, nearest = scipy.spatial.KDTree(cores).query(points)
    return np.where(distances <= eps, core_labels[nearest], NOISE)
