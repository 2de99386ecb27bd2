"""The settings of the path from maps to concepts. Nothing here imports PyTorch."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from fieldmarks.errors import FieldmarksError

RULE_SETS = ("same-sign", "epsilon-plus-flat", "gamma", "alpha-beta")
MAX_NEURONS, MAX_COMPONENTS = 2000, 50


@dataclass(frozen=True)
class Recipe:
    """How an image becomes components."""

    rules: str = "same-sign"
    neurons: int = 300
    components: int = 10
    first_layer: bool = False  # whether the first convolution's channels can be among the neurons
    skip_convolutions: bool = True  # whether their maps are factorised
    scaling: Literal["balanced", "min-max"] = "balanced"
    radius: float | None = 0.12  # how far a component reaches, as a share of the image's side

    def __post_init__(self) -> None:
        if self.rules not in RULE_SETS:
            raise FieldmarksError(f"The rules must be one of {', '.join(RULE_SETS)}, not {self.rules!r}.")
        for name, most in (("neurons", MAX_NEURONS), ("components", MAX_COMPONENTS)):
            if not 1 <= getattr(self, name) <= most:
                raise FieldmarksError(
                    f"The number of {name} must be from 1 to {most}, not {getattr(self, name)}."
                )


@dataclass(frozen=True)
class Grouping:
    """How components become concepts. What is None is chosen from the data."""

    space: Literal["reduced", "similarities"] = "reduced"
    joins_overlapping: bool = True
    eps: float | None = None
    min_size: int | None = None

    def __post_init__(self) -> None:
        if self.eps is not None and not 0 < self.eps < float("inf"):
            raise FieldmarksError(f"eps must be a number above 0, not {self.eps}.")
        if self.min_size is not None and self.min_size < 2:
            raise FieldmarksError(f"The minimum size must be at least 2, not {self.min_size}.")


RECIPES = {
    "default": (Recipe(), Grouping()),
    "paper": (
        Recipe(
            rules="epsilon-plus-flat",
            first_layer=True,
            skip_convolutions=False,
            scaling="min-max",
            radius=None,
        ),
        Grouping(space="similarities", joins_overlapping=False, eps=1.4, min_size=5),
    ),
}


def named_recipe(
    name: str, *, eps: float | None = None, min_size: int | None = None, **changes: Any
) -> tuple[Recipe, Grouping]:
    """One of `RECIPES`, with each setting that isn't None changed."""
    if name not in RECIPES:
        raise FieldmarksError(f"The recipe must be {' or '.join(RECIPES)}, not {name!r}.")
    recipe, grouping = RECIPES[name]
    return replace(recipe, **_given(**changes)), replace(grouping, **_given(eps=eps, min_size=min_size))


def recipe_name(recipe: Recipe) -> str:
    """The one of `RECIPES` that it was made from."""
    return next((name for name, (base, _) in RECIPES.items() if base.scaling == recipe.scaling), "default")


def checked_recipe(recipe: Recipe) -> Recipe:
    """The part of it that shapes the maps, so that one model check serves any number of components."""
    return replace(RECIPES[recipe_name(recipe)][0], rules=recipe.rules)


def grouping_for(recipe: Recipe) -> Grouping:
    return RECIPES[recipe_name(recipe)][1]


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
