"""Near-copies: candidates by layout and by the model's activations, each confirmed in its pixels."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

# Set on the tuning half of benchmarks/audit.py.
STANDS_OUT = 0.7  # a copy's distance, as a share of that to the photo's usual neighbours
NEAREST, USUAL_RANK = 3, 10
SAME_DETAIL, LEAST_OVERLAP = 0.65, 0.55
SIDE, PARTS, CHUNK, KEYPOINTS = 192, 6, 512, 250


def layout(pixels: np.ndarray) -> np.ndarray:
    """A few numbers on where its colours lie, which mirroring and exposure don't change."""
    small = np.asarray(Image.fromarray(pixels).resize((8, 8), Image.Resampling.BILINEAR), np.float32)
    small = (small - small.mean()) / (small.std() + 1)
    left, right = small[:, :4], small[:, :3:-1]
    return np.concatenate([left + right, abs(left - right)]).ravel().astype(np.float16)


def candidate_pairs(embeddings: np.ndarray, groups: np.ndarray) -> Iterator[tuple[int, int]]:
    """Positions of photos of different `groups` that are unusually alike. A pair may come twice."""
    points = embeddings.astype(np.float32)
    points -= points.mean(0)
    points /= points.std(0) + 1e-6
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-12
    rank = min(USUAL_RANK, len(points) - 1)
    for start in range(0, len(points) if rank else 0, CHUNK):
        distances = 1 - points[start : start + CHUNK] @ points.T
        usual = np.partition(distances, rank, 1)[:, rank]
        distances[groups[start : start + CHUNK, None] == groups] = np.inf
        for row, columns in enumerate(np.argpartition(distances, min(NEAREST, rank), 1)[:, :NEAREST]):
            for column in columns[distances[row, columns] <= STANDS_OUT * usual[row] + 1e-4].tolist():
                yield min(start + row, column), max(start + row, column)


def likeness(first: Image.Image, second: Image.Image) -> float:
    """The correlation of their details once aligned. The second may be cropped, scaled or mirrored."""
    import cv2

    fixed, other = (np.asarray(photo.convert("L").resize((SIDE, SIDE))) for photo in (first, second))
    sift, best = cv2.SIFT.create(KEYPOINTS), 0.0
    places, looks = sift.detectAndCompute(fixed, None)
    for moved in (other, np.ascontiguousarray(other[:, ::-1])):
        best = max(best, _agreement(fixed, moved, np.eye(2, 3)))
        their_places, their_looks = sift.detectAndCompute(moved, None)
        if min(len(places), len(their_places)) >= 6:
            pairs = cv2.BFMatcher(crossCheck=True).match(their_looks, looks)
            starts = np.array([their_places[pair.queryIdx].pt for pair in pairs])
            ends = np.array([places[pair.trainIdx].pt for pair in pairs])
            move = cv2.estimateAffine2D(starts, ends, None, cv2.RANSAC, 2)[0] if len(pairs) >= 6 else None
            best = best if move is None else max(best, _agreement(fixed, moved, move))
        if best >= SAME_DETAIL:
            break
    return best


def _agreement(fixed: np.ndarray, moved: np.ndarray, move: np.ndarray) -> float:
    """In nearly the worst part, so that a shared stamp, frame or backdrop isn't enough."""
    import cv2

    def detail(grey: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(grey.astype("f"), (0, 0), 1) - cv2.GaussianBlur(grey.astype("f"), (0, 0), 3)

    inside = cv2.warpAffine(np.pad(np.ones((SIDE - 12,) * 2, "f"), 6), move, (SIDE, SIDE)) > 0.99
    if inside.mean() < LEAST_OVERLAP * (1 - 12 / SIDE) ** 2:
        return 0.0
    first, second = detail(fixed) * inside, detail(cv2.warpAffine(moved, move, (SIDE, SIDE))) * inside
    products = (first * second, first**2, second**2, inside)
    both, own, theirs, area = (
        one.reshape(PARTS, SIDE // PARTS, PARTS, -1).sum((1, 3)).ravel() for one in products
    )
    telling = (area > (SIDE / PARTS) ** 2 / 4) & (
        np.maximum(own, theirs) > 0.5 * area
    )  # a blank part says nothing
    return float(np.quantile((both / np.sqrt(own * theirs + 1e-6))[telling], 0.1)) if telling.any() else 0.0
