"""Detectors that say the same thing."""

from collections.abc import Sequence

import numpy as np

SHARED_PHOTOS = 0.5  # of those where two detectors fire most
SAME_PLACES = 0.5  # the cosine of where they fire in those photos


def fold_twins(
    order: Sequence[int], labels: Sequence[str | None], top: np.ndarray, distances: np.ndarray
) -> dict[int, list[int]]:
    """Each leading detector, in this order, with the later ones that have its label or else its look.

    `top` is `[detectors, photos]`, -1 where there are no more, and `distances` `[detectors, photos, h, w]`.
    """
    groups: dict[int, list[int]] = {}
    by_label: dict[str, int] = {}
    leaders_in: dict[int, list[tuple[int, np.ndarray]]] = {}  # photo → leaders, with where they fire in it
    for detector in order:
        firing = distances[detector].reshape(distances.shape[1], -1).astype(np.float32).clip(min=0)
        firing /= np.linalg.norm(firing, axis=1, keepdims=True).clip(min=1e-12)
        places = {
            photo: where for photo, where in zip(top[detector].tolist(), firing, strict=False) if photo >= 0
        }
        if (label := labels[detector]) is not None:
            leader = by_label.setdefault(label, detector)
        else:
            alike = [
                other
                for photo, where in places.items()
                for other, theirs in leaders_in.get(photo, ())
                if where @ theirs >= SAME_PLACES
            ]
            best = max(alike, key=alike.count, default=detector)
            leader = best if alike.count(best) >= SHARED_PHOTOS * len(places) else detector
        groups.setdefault(leader, []).extend([] if leader == detector else [detector])
        for photo, where in places.items() if leader == detector else ():
            leaders_in.setdefault(photo, []).append((detector, where))
    return groups
