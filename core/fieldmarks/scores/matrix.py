"""The cluster-feature matrix: which concept sits on which annotated feature."""

from dataclasses import dataclass

import numpy as np

MIN_IOU = 0.06  # below this a concept only brushes a feature
RIVAL = 0.6  # of the best cell in its row or column


@dataclass(frozen=True)
class Matrix:
    features: list[str]
    iou: np.ndarray  # [concepts, features]; NaN where the two never share an image

    @property
    def _cells(self) -> np.ndarray:
        return np.nan_to_num(self.iou)

    def features_of(self, concept: int) -> list[str]:
        """The features that the concept sits on, best first."""
        row = self._cells[concept]
        return [
            self.features[n]
            for n in np.argsort(-row, kind="stable")
            if row[n] >= max(MIN_IOU, RIVAL * row.max())
        ]

    def suggested_name(self, concept: int) -> str | None:
        return " + ".join(self.features_of(concept)[:2]) or None

    @property
    def joins(self) -> dict[int, list[str]]:
        """Concept → the features that it treats as one."""
        return {
            concept: found for concept in range(len(self.iou)) if len(found := self.features_of(concept)) > 1
        }

    @property
    def splits(self) -> dict[str, list[int]]:
        """Feature → the concepts that it is divided over."""
        splits = {}
        for feature, column in zip(self.features, self._cells.T, strict=True):
            strong = np.flatnonzero(column >= RIVAL * column.max(initial=0)).tolist()
            if len(concepts := [concept for concept in strong if feature in self.features_of(concept)]) > 1:
                splits[feature] = concepts
        return splits


def concept_feature_matrix(iou: np.ndarray, labels: np.ndarray, concepts: int, features: list[str]) -> Matrix:
    """The mean of `[images, components, features]` IoUs over each concept's `[images, components]` labels."""
    members = (labels.reshape(-1) == np.arange(concepts)[:, None]).astype(float)
    flat = iou.reshape(-1, len(features))
    return Matrix(
        features, np.ma.divide(members @ np.nan_to_num(flat), members @ ~np.isnan(flat)).filled(np.nan)
    )
