"""Whether the store can keep what a job makes."""

import math

from fieldmarks.concepts.recipe import Recipe
from fieldmarks.study.study import Study
from fieldmarks.tasks.session import Progress
from fieldmarks.tasks.store import size_limit

# Stored bytes to a pixel of the input, measured with ResNets on birds at 224 pixels.
COMPONENT_BYTES, EXACT_MAP_BYTES = 0.27, 0.14


def stored_bytes(study: Study, photos: int, recipe: Recipe) -> float:
    maps = EXACT_MAP_BYTES * recipe.neurons if recipe.maps == "exact" else 0
    return photos * math.prod(study.record.preprocessing.shape) * (COMPONENT_BYTES * recipe.components + maps)


def say_if_too_large(study: Study, photos: int, recipe: Recipe) -> None:
    if (needed := stored_bytes(study, photos, recipe)) > size_limit():
        text = (
            f"The results for {photos:,} photos take about {needed / 1e9:.2g} GB, and the store holds "
            f"{size_limit() / 1e9:g} GB. The concepts are kept first, and a photo's maps are computed again "
            "when they are needed. To keep all, raise FIELDMARKS_CACHE_LIMIT_GB."
        )
        study.session.report(Progress(text, 0, 1, is_news=True))
