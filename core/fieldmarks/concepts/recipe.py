"""The settings of the path from maps to concepts. Nothing here imports PyTorch."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from fieldmarks.errors import FieldmarksError

RULE_SETS = ("same-sign", "epsilon-plus-flat", "gamma", "alpha-beta")
MAX_NEURONS, MAX_COMPONENTS = 2000, 50


@dataclass(frozen=True)
class Recipe:
    """How an image becomes components."""

    maps: Literal["one-pass", "exact"] = "one-pass"
    rules: str = "same-sign"  # of exact maps, those on a photo's page included
    neurons: int = 300
    components: int = 10
    first_layer: bool = False  # whether the first convolution's channels can be among the neurons
    skip_convolutions: bool = True  # whether their maps are factorised
    scaling: Literal["balanced", "min-max"] = "balanced"
    radius: float | None = None  # how far a component reaches, as a share of the image's side

    @property
    def kind_of_map(self) -> str:
        return "one-pass maps" if self.maps == "one-pass" else f"exact CRP maps ({self.rules} rules)"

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
    smooths: bool = True  # whether each point first moves to the mean of its neighbours
    joining_overlap: float | None = 0.42  # clusters whose members overlap by this cosine in their photos join
    eps: float | None = None
    min_size: int | None = None

    def __post_init__(self) -> None:
        if self.eps is not None and not 0 < self.eps < float("inf"):
            raise FieldmarksError(f"eps must be a number above 0, not {self.eps}.")
        if self.min_size is not None and self.min_size < 2:
            raise FieldmarksError(f"The minimum size must be at least 2, not {self.min_size}.")


RECIPES = {
    "default": (Recipe(), Grouping()),
    "exact": (Recipe(maps="exact", radius=0.12), Grouping(smooths=False, joining_overlap=0.27)),
    "paper": (
        Recipe("exact", "epsilon-plus-flat", first_layer=True, skip_convolutions=False, scaling="min-max"),
        Grouping(space="similarities", smooths=False, joining_overlap=None, eps=1.4, min_size=5),
    ),
}


def named_recipe(
    name: str, *, eps: float | None = None, min_size: int | None = None, **changes: Any
) -> tuple[Recipe, Grouping]:
    """One of `RECIPES`, with each setting that isn't None changed. Only exact maps have `rules` to choose."""
    name = "exact" if name == "default" and changes.get("rules") else name
    if name not in RECIPES:
        raise FieldmarksError(f"The recipe must be one of {', '.join(RECIPES)}, not {name!r}.")
    recipe, grouping = RECIPES[name]
    return replace(recipe, **_given(**changes)), replace(grouping, **_given(eps=eps, min_size=min_size))


def recipe_name(recipe: Recipe) -> str:
    """The one of `RECIPES` that it was made from."""
    return next(
        name
        for name, (base, _) in RECIPES.items()
        if (base.maps, base.scaling) == (recipe.maps, recipe.scaling)
    )


def checked_recipe(recipe: Recipe) -> Recipe:
    """The part of it that shapes the maps, so that one model check serves any number of components."""
    return replace(RECIPES[recipe_name(recipe)][0], rules=recipe.rules)


def grouping_for(recipe: Recipe) -> Grouping:
    return RECIPES[recipe_name(recipe)][1]


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
