import numpy as np
import pytest
import torch
from sklearn.decomposition import NMF

from fieldmarks.concepts.components import find_components, scale_maps
from fieldmarks.concepts.nmf import factorise
from fieldmarks.concepts.recipe import RECIPES, Recipe
from support.small import exact_maps


def blobs(centres, side=64):
    steps = torch.linspace(0, 1, side)
    return torch.stack(
        [torch.exp(-((steps[:, None] - y) ** 2 + (steps - x) ** 2) / 0.004) for y, x in centres]
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("scaling", ["min-max", "balanced"])
def test_the_error_is_within_two_percent_of_scikit_learns(demo, scaling):
    run = demo.discover("Speckled Dunlet", limit=30, recipe="exact").result.run
    for file in run.files[:2]:
        maps = scale_maps(exact_maps(demo.study, run, file).in_pixels(demo.study).cpu(), scaling)
        weights, parts = factorise(maps, 10)
        theirs = NMF(10, init="nndsvda", random_state=0).fit(maps.flatten(1).numpy()).reconstruction_err_
        assert min(weights.min(), parts.min()) >= 0
        assert (maps.flatten(1) - weights @ parts.flatten(1)).norm() <= 1.02 * theirs


@pytest.mark.parametrize("recipe", RECIPES)
def test_planted_parts_come_back_largest_first(recipe):
    torch.manual_seed(0)
    parts = blobs([(0.2, 0.2), (0.5, 0.8), (0.8, 0.3)])
    weights = torch.rand(40, 3) ** 4 * torch.tensor([9, 3, 1])
    settings = Recipe(**{**vars(RECIPES[recipe][0]), "components": 3})
    found = find_components((weights @ parts.flatten(1)).view(1, 40, 64, 64), [True] * 40, settings)
    assert (torch.cosine_similarity(found.pixels[0].flatten(1).float(), parts.flatten(1)) > 0.85).all()
    assert found.shares.sum() == pytest.approx(1) and (found.pixels.amax((2, 3)) == 255).all()


@pytest.mark.parametrize("maps", [torch.zeros(5, 16, 16), -torch.ones(5, 16, 16), blobs([(0.5, 0.5)], 16)])
def test_too_few_or_empty_maps_give_finite_components(maps):
    found = find_components(maps[None], [True] * len(maps), RECIPES["exact"][0])
    assert (
        len(found.pixels[0]) == 10
        and np.isfinite(found.similarities.numpy()).all()
        and found.shares.sum() <= 1.001
    )
