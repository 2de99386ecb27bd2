"""A run's concepts, and their places in a picture of all components."""

from dataclasses import dataclass

import numpy as np

from fieldmarks.arrays import Array
from fieldmarks.concepts.clustering import Concepts, find_concepts
from fieldmarks.concepts.recipe import Grouping
from fieldmarks.storage.files import digest
from fieldmarks.workflow.discovery import Run, Selection, discover, traits_of
from fieldmarks.workflow.study import Study

LAID_OUT_POINTS = 600


@dataclass(frozen=True)
class Findings:
    """A class's components and their grouping: what every question about its concepts starts from."""

    run: Run
    grouping: Grouping
    found: Concepts

    @property
    def key(self) -> str:
        return digest(self.run.key, self.grouping)

    def sketches(self, concept: int) -> dict[str, np.ndarray]:
        """File → a small map of where the concept lies, for the photos that have it, best first."""
        files, summaries = self.run.files, list(self.run.images.values())
        images = [image for image, _ in self.found.concepts[concept].exemplars]
        return {
            files[image]: self.found.regions(summaries[image].sketches, concept, image) for image in images
        }


@dataclass(frozen=True)
class Layout:
    places: Array  # [images × components, 2]


def findings(study: Study, selection: Selection, grouping: Grouping) -> Findings:
    run = discover(study, selection)

    def compute() -> Concepts:
        traits = traits_of(run.images.values())
        return find_concepts(traits, run.stacked("shares"), run.stacked("sketches"), grouping)

    return Findings(
        run, grouping, study.session.cached(Concepts, digest(run.key, grouping), compute, light=True)
    )


def layout(study: Study, result: Findings) -> np.ndarray:
    """t-SNE of the components. It doesn't depend on eps, so the picture holds still while that is tuned."""

    def compute() -> Layout:
        from scipy.spatial import KDTree
        from sklearn.manifold import TSNE

        points = np.concatenate(result.found.points)
        first, rest = points[:LAID_OUT_POINTS], points[LAID_OUT_POINTS:]
        if min(first.shape) < 3 or not first.std(0).any():
            return Layout(np.random.default_rng(0).random((len(points), 2)))
        places = TSNE(perplexity=min(30, (len(first) - 1) / 3), max_iter=400, random_state=0).fit_transform(
            first
        )
        return Layout(np.vstack([places, places[KDTree(first).query(rest, 3)[1]].mean(1)]))

    return study.session.cached(
        Layout, digest(result.run.key, result.grouping.space), compute, light=True
    ).places
