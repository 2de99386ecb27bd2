"""A run's concepts, and their places in a picture of all components."""

from dataclasses import dataclass, replace

import numpy as np

from fieldmarks.analyses.components import profiles_of
from fieldmarks.analyses.discovery import Run, component_run, discover
from fieldmarks.analyses.selection import Selection
from fieldmarks.arrays import Array
from fieldmarks.concepts.clustering import Concepts, find_concepts
from fieldmarks.concepts.recipe import Grouping
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis

LAID_OUT_POINTS = 600


@dataclass(frozen=True)
class GroupedRun:
    """A class's components and their grouping: what every question about its concepts starts from."""

    run: Run
    grouping: Grouping
    found: Concepts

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


def grouped_run(study: Study, selection: Selection, grouping: Grouping) -> GroupedRun:
    return GroupedRun(discover(study, selection), grouping, grouped(study, selection, grouping))


@analysis(maker="anyone")
def grouped(study: Study, selection: Selection, grouping: Grouping) -> Concepts:
    run = component_run(study, selection)
    return find_concepts(
        profiles_of(run.images.values()), run.stacked("shares"), run.stacked("sketches"), grouping
    )


def layout(study: Study, result: GroupedRun) -> np.ndarray:
    """t-SNE of the components. It doesn't depend on eps, so the picture holds still while that is tuned."""
    return _laid_out(study, result.run.selection, replace(result.grouping, eps=None, min_size=None)).places


@analysis(maker="anyone")
def _laid_out(study: Study, selection: Selection, grouping: Grouping) -> Layout:
    from scipy.spatial import KDTree
    from sklearn.manifold import TSNE

    points = np.concatenate(grouped(study, selection, grouping).points)
    first, rest = points[:LAID_OUT_POINTS], points[LAID_OUT_POINTS:]
    if min(first.shape) < 3 or not first.std(0).any():
        return Layout(np.random.default_rng(0).random((len(points), 2)))
    places = TSNE(perplexity=min(30, (len(first) - 1) / 3), max_iter=400, random_state=0).fit_transform(first)
    return Layout(np.vstack([places, places[KDTree(first).query(rest, 3)[1]].mean(1)]))
