"""What the other photos' labels say of each photo, by ridge regression that leaves that photo out.

The model's own answer is no witness: it may have learned a wrong label by heart.
"""

import numpy as np

RIDGE = 1.0  # times the number of dimensions, which each have unit variance
CHUNK = 4096


def votes(embeddings: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each photo: the likeliest other class, and by how much that leads its own, from about -1 to 1."""
    counts = np.bincount(labels)
    points = embeddings.astype(np.float32)
    points -= points.mean(0)
    points /= points.std(0) + 1e-6
    inverse = np.linalg.inv(points.T @ points + RIDGE * points.shape[1] * np.eye(points.shape[1], dtype="f"))
    np.add.at(sums := np.zeros((len(counts), points.shape[1]), np.float32), labels, points)
    weights, rivals, leads = inverse @ sums.T, [], []
    for start in range(0, len(labels), CHUNK):
        part, own = points[start : start + CHUNK], labels[start : start + CHUNK]
        truth, leverage = (
            own[:, None] == np.arange(len(counts)),
            ((part @ inverse) * part).sum(1, keepdims=True),
        )
        leverage += 1 / len(labels)
        scores = (part @ weights + counts / len(labels) - leverage * truth) / (1 - leverage)
        others = np.where(truth, -np.inf, scores)
        rivals.append(others.argmax(1))
        leads.append(others.max(1) - scores[truth])
    return np.concatenate(rivals), np.concatenate(leads)


def neighbour_shares(points: np.ndarray, known: np.ndarray, is_rival: np.ndarray, count: int) -> np.ndarray:
    """For each unit vector: the rival class's share of its nearest `known` ones, itself left out."""
    likeness = points.astype(np.float32) @ known.astype(np.float32).T
    return is_rival[np.argsort(-np.where(likeness > 0.999, -1, likeness), 1)[:, :count]].mean(1)
