import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from fieldmarks.concepts import clustering
from fieldmarks.concepts.clustering import find_concepts, has_catch_all
from fieldmarks.concepts.density import NOISE, Density
from fieldmarks.concepts.embedding import Profiles
from fieldmarks.concepts.recipe import Grouping


@pytest.mark.parametrize("seed", range(12))
def test_density_equals_scikit_learns_dbscan(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(150, 3)) * 0.4 + random.integers(0, 3, (150, 3)) * 1.5
    size = int(random.integers(2, 8))
    density = Density(points, size)
    for eps in random.uniform(0.3, 1.0, 4):
        ours, theirs = density.labels(eps), DBSCAN(eps, min_samples=size).fit(points)
        core = theirs.core_sample_indices_
        assert np.array_equal(np.flatnonzero(density.k_distances <= eps), core)
        assert np.array_equal(ours == NOISE, theirs.labels_ == NOISE)
        # A border point between two clusters may go to either.
        assert adjusted_rand_score(ours[core], theirs.labels_[core]) == 1


def planted(images, seed=0):
    """Four parts in a random order in each image, with shares that fall from the first to the last."""
    random, looks = np.random.default_rng(seed), np.random.default_rng(99)
    parts = np.stack([random.permutation(4) for _ in range(images)])
    similarities, descriptors = (
        looks.random((4, n))[parts] + 0.03 * random.normal(size=(images, 4, n)) for n in (30, 16)
    )
    return parts, (
        Profiles(similarities, descriptors, np.ones((images, 30))),
        np.array([0.4, 0.3, 0.2, 0.1])[parts],
        (255 * np.eye(4, dtype=np.uint8))[parts].reshape(images, 4, 2, 2),
    )


def test_planted_concepts_are_found_and_ranked():
    parts, arrays = planted(30)
    found = find_concepts(*arrays, Grouping())
    assert (found.labels == parts).mean() > 0.95 and len(found.concepts) == 4
    assert all(concept.stability > 0.9 and concept.prevalence > 0.9 for concept in found.concepts)
    assert [concept.share for concept in found.concepts] == pytest.approx([0.4, 0.3, 0.2, 0.1], abs=0.03)


def test_what_lies_in_two_photos_is_no_concept():
    parts, (profiles, shares, sketches) = planted(30)
    profiles.similarities[:2], profiles.descriptors[:2] = np.eye(30)[0], np.eye(16)[0]
    found = find_concepts(profiles, shares, sketches, Grouping(smooths=False, min_size=4, eps=0.5))
    assert (found.labels[:2] == NOISE).all() and (found.labels[2:] == parts[2:]).all()


def test_a_cluster_of_unlike_leftovers_is_a_catch_all():
    points = np.random.default_rng(0).normal(size=(20, 4, 8))
    points[:, :2] += 10
    labels = np.tile([0, 0, 1, 1], (20, 1))
    assert has_catch_all(points, labels) and not has_catch_all(points, np.where(labels, NOISE, 0))


def test_images_beyond_the_fitted_ones_join_their_concepts(monkeypatch):
    monkeypatch.setattr(clustering, "FITTED_POINTS", 80)
    parts, arrays = planted(100)
    assert (find_concepts(*arrays, Grouping()).labels == parts).mean() > 0.9


@pytest.mark.parametrize(
    ("images", "grouping", "cause"),
    [(1, Grouping(), "only one"), (4, Grouping(), "only 4"), (30, Grouping(eps=1e-4), "first concept forms")],
)
def test_it_says_why_there_are_none(images, grouping, cause):
    found = find_concepts(*planted(images)[1], grouping)
    assert not found.concepts and cause in found.why_none
