"""A class's components as concepts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fieldmarks.arrays import Array
from fieldmarks.concepts.density import NOISE, Density, best_eps, nearest_core_labels
from fieldmarks.concepts.embedding import Embedding, Profiles, smoothed, unit
from fieldmarks.concepts.joining import component_overlaps, join_alike, join_overlapping
from fieldmarks.concepts.recipe import Grouping

FEWEST_IMAGES, FEWEST_CONCEPT_IMAGES = 5, 3  # in a class, and with a concept
IMAGES_PER_NEIGHBOUR = 3  # a point is smoothed over a third as many neighbours as there are images
IMAGES_PER_MEMBER = 6  # by default a concept needs a sixth as many components as there are images
FITTED_POINTS = 4000  # later images join the concepts that the first ones form
RESAMPLES, RESAMPLED_SHARE, RESAMPLED_IMAGES = 12, 0.8, 60
# The length of the mean of a cluster's unit points. Concepts of five models had 0.64 to 0.99.
LEAST_COHERENCE = 0.6
MAIN_NEURONS = 5
MINOR_SHARE = 0.015  # of a class's relevance
FULL_MEMBER = 1 / 3  # of the strongest member's share


@dataclass(frozen=True)
class Concept:
    share: float  # of the class's relevance
    prevalence: float  # the share of the images that have it
    exemplars: list[tuple[int, int]]  # (image, component), one for each of those, nearest the centre first
    neurons: list[int]  # its main ones, as positions among the class's
    stability: float  # mean Jaccard index with its best match when images are resampled

    @property
    def is_minor(self) -> bool:
        return self.share < MINOR_SHARE


@dataclass(frozen=True)
class Concepts:
    concepts: list[Concept]  # largest share first
    labels: Array  # [images, components]: a position in `concepts`, or NOISE
    shares: Array  # [images, components]
    eps: float
    min_size: int
    points: Array  # [images, components, dimensions]
    k_distances: Array  # for each point; infinite where it took no part in the fit
    why_none: str | None = None

    def usual_share(self, concept: int) -> float:
        """Of an image's relevance, in the images that have the concept."""
        shares = (self.shares * (self.labels == concept)).sum(1)
        return float(np.median(shares[shares > 0]))

    def regions(self, maps: np.ndarray, concept: int, image: int) -> np.ndarray:
        """Where the concept lies in an image, from that image's `[components, h, w]` maps."""
        members = self.labels[image] == concept
        return united(maps[members], self.shares[image, members])


def united(maps: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Some components of one image as one uint8 map."""
    # Each map is scaled to its own peak, so a much weaker member is faded, or it would look as strong.
    weights = np.minimum(1, shares / max(FULL_MEMBER * shares.max(initial=0), 1e-30))
    return (maps * weights[:, None, None]).max(0, initial=0).astype(np.uint8)


@dataclass(frozen=True)
class _Sample:
    """Some images' components, ready to be clustered at any eps."""

    density: Density
    used: np.ndarray  # [images, components]: those that carry relevance
    overlaps: np.ndarray
    joining_overlap: float | None
    unsmoothed: np.ndarray | None

    def labels(self, eps: float) -> np.ndarray:
        labels = np.full(self.used.shape, NOISE)
        labels[self.used] = self.density.labels(eps)
        if self.unsmoothed is not None:
            labels = join_alike(labels, self.unsmoothed)
        if self.joining_overlap:
            labels = join_overlapping(labels, self.overlaps, self.joining_overlap)
        return _recurring(labels)


def find_concepts(
    profiles: Profiles, shares: np.ndarray, sketches: np.ndarray, grouping: Grouping
) -> Concepts:
    """The arrays are `[images, components, ...]`, with the images in a random order. Not random itself."""
    images, count = shares.shape
    fitted = min(images, max(FEWEST_IMAGES, FITTED_POINTS // count))
    plain, used = _points(profiles, fitted, grouping), shares > 0
    overlaps = component_overlaps(sketches[:fitted])
    min_size = grouping.min_size or max(3, round(fitted / IMAGES_PER_MEMBER))

    def placed(points: np.ndarray, among: np.ndarray) -> np.ndarray:
        count = round(len(among) / IMAGES_PER_NEIGHBOUR)
        return smoothed(points, plain[among][used[among]], count) if grouping.smooths else points

    def sample(chosen: np.ndarray) -> _Sample | None:
        size = max(2, round(min_size * len(chosen) / fitted))
        if images < FEWEST_IMAGES or used[chosen].sum() < size:
            return None
        density = Density(placed(plain[chosen][used[chosen]], chosen), size)
        unsmoothed = plain[chosen] if grouping.smooths else None
        return _Sample(density, used[chosen], overlaps[chosen], grouping.joining_overlap, unsmoothed)

    points = placed(plain, np.arange(fitted))
    labels, k_distances = np.full(shares.shape, NOISE), np.full(shares.shape, np.inf)
    eps = grouping.eps or 0.0
    if whole := sample(np.arange(fitted)):
        eps = eps or best_eps(whole.density.k_distances, whole.labels, partial(has_catch_all, plain[:fitted]))
        labels[:fitted], k_distances[:fitted][whole.used] = whole.labels(eps), whole.density.k_distances
        cores, later = k_distances <= eps, used & np.isinf(k_distances)
        labels[later] = nearest_core_labels(points[later], points[cores], labels[cores], eps)

    totals = np.bincount(labels[labels != NOISE], shares[labels != NOISE])
    labels = np.append(np.argsort(np.argsort(-totals, kind="stable")), NOISE)[labels]
    concepts = [
        _concept(labels == number, points, profiles.similarities, shares, stability)
        for number, stability in enumerate(_stabilities(labels[:fitted], eps, sample))
    ]
    why_none = None if concepts else _why_none(images, eps, min_size, k_distances)
    return Concepts(concepts, labels, shares, eps, min_size, points, k_distances, why_none)


def _points(profiles: Profiles, fitted: int, grouping: Grouping) -> np.ndarray:
    if grouping.space == "similarities":
        return profiles.similarities.astype(np.float32)
    return Embedding.fit(profiles.first(fitted))(profiles).reshape(*profiles.similarities.shape[:2], -1)


def has_catch_all(points: np.ndarray, labels: np.ndarray) -> bool:
    """Whether a cluster has chained unlike things together, several from each photo."""
    for cluster in range(labels.max() + 1):
        members = labels == cluster
        coherence = np.linalg.norm(unit(points[members]).mean(0))
        if coherence < LEAST_COHERENCE and members.sum() >= 2 * members.any(1).sum():
            return True
    return False


def _recurring(labels: np.ndarray) -> np.ndarray:
    """Without the clusters that lie in too few images, however many components they have there."""
    images = (labels[..., None] == np.arange(labels.max() + 1)).any(1).sum(0)
    kept = images >= FEWEST_CONCEPT_IMAGES
    return np.append(np.where(kept, kept.cumsum() - 1, NOISE), NOISE)[labels]


def _concept(
    members: np.ndarray, points: np.ndarray, similarities: np.ndarray, shares: np.ndarray, stability: float
) -> Concept:
    distances = np.linalg.norm(points[members] - points[members].mean(0), axis=1)
    images, components = np.argwhere(members)[np.argsort(distances, kind="stable")].T
    first = np.sort(np.unique(images, return_index=True)[1])
    # What the members resemble more than their images' other components do.
    own = similarities[images, components] - similarities.mean(1, dtype=np.float32)[images]
    return Concept(
        share=float(shares[members].sum() / len(shares)),
        prevalence=len(first) / len(shares),
        exemplars=list(zip(images[first].tolist(), components[first].tolist(), strict=True)),
        neurons=np.argsort(-own.mean(0), kind="stable")[:MAIN_NEURONS].tolist(),
        stability=stability,
    )


def _stabilities(
    labels: np.ndarray, eps: float, sample: Callable[[np.ndarray], _Sample | None]
) -> list[float]:
    concepts = np.arange(labels.max() + 1)[:, None]
    random = np.random.default_rng(0)
    matches = np.zeros((RESAMPLES, len(concepts)))
    for match in matches if len(concepts) else []:
        chosen = random.permutation(len(labels))[
            : min(RESAMPLED_IMAGES, round(RESAMPLED_SHARE * len(labels)))
        ]
        if again := sample(chosen):
            before, after = labels[chosen].ravel() == concepts, again.labels(eps).ravel()
            after = after == np.arange(after.max() + 1)[:, None]
            both = before.astype(float) @ after.T
            match[:] = (both / (before.sum(1)[:, None] + after.sum(1) - both)).max(1, initial=0)
    return matches.mean(0).tolist()


def _why_none(images: int, eps: float, min_size: int, k_distances: np.ndarray) -> str:
    if images < FEWEST_IMAGES:
        return (
            f"A concept is something that recurs, so it takes at least {FEWEST_IMAGES} photos, "
            f"and there {'is only one' if images == 1 else f'are only {images}'}."
        )
    if np.isinf(k_distances).all():
        return f"Fewer than {min_size} components, the minimum size, carry any relevance for this output."
    if k_distances.min() <= eps:
        return f"Nothing recurs: what is alike here lies in fewer than {FEWEST_CONCEPT_IMAGES} photos."
    return (
        f"The grouping is too strict: eps is {eps:g}, and with a minimum size of {min_size} "
        f"the first concept forms at {k_distances.min():.3f}."
    )
