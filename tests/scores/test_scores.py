import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from scipy import ndimage, stats
from torch import nn

from fieldmarks.relevance.capture import prepare
from fieldmarks.scores.cams import cam_maps
from fieldmarks.scores.matrix import concept_feature_matrix
from fieldmarks.scores.overlap import overlaps
from fieldmarks.scores.protocol import THRESHOLDS, score_overlaps
from fieldmarks.scores.removal import control_masks, pooled_around, removed
from fieldmarks.statistics import estimate, least_share


def test_overlaps_equal_counting_pixel_by_pixel():
    torch.manual_seed(0)
    maps, masks = torch.randint(256, (4, 9, 9), dtype=torch.uint8), torch.rand(3, 9, 9) < 0.3
    masks[2] = False
    found = overlaps(maps, masks)
    for level, one, mask in np.ndindex(len(THRESHOLDS), 4, 2):
        lit = maps[one] > THRESHOLDS[level]
        assert found[level, one, mask] == pytest.approx((lit & masks[mask]).sum() / (lit | masks[mask]).sum())
    assert found[:, :, 2].isnan().all()


def test_the_threshold_comes_from_held_out_images_and_hidden_features_are_left_out():
    best = np.full((8, len(THRESHOLDS), 2), 0.1)
    best[::4, 1] = 0.9  # only the held-out images favour this threshold
    best[1:4, 5] = best[5:, 5] = 1.0
    best[1, :, 1] = np.nan
    chance = np.broadcast_to([0.01, 0.1], best.shape)
    score = score_overlaps(best, ["beak", "tail"], chance)
    assert (score.threshold, score.held_out, score.images) == (THRESHOLDS[1], 2, 6)
    assert (
        score.iou.mean == pytest.approx(0.1)
        and score.features["tail"].images == 5
        and score.unused == ["tail"]
    )


def test_the_matrix_marks_splits_and_joins():
    iou = np.array(
        [
            [[0.4, 0, 0], [0.3, 0, 0], [0, 0.3, 0.25], [0.9, 0.9, 0.9]],
            [[0.2, 0, np.nan], [0.3, 0, np.nan], [0, 0.5, np.nan], [0, 0, np.nan]],
        ]
    )
    matrix = concept_feature_matrix(iou, np.array([[0, 1, 2, -1]] * 2), 3, ["wing", "eye", "beak"])
    np.testing.assert_allclose(matrix.iou, [[0.3, 0, 0], [0.3, 0, 0], [0, 0.4, 0.25]])
    assert matrix.splits == {"wing": [0, 1]} and matrix.joins == {2: ["eye", "beak"]}
    assert matrix.suggested_name(2) == "eye + beak"


def test_intervals_agree_with_scipy():
    values = np.random.default_rng(0).normal(size=60)
    ours, theirs = (
        estimate(values),
        stats.bootstrap([values], np.mean, method="percentile", random_state=0).confidence_interval,
    )
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=0.04)
    assert least_share(0.7, 30) == pytest.approx(
        stats.binomtest(21, 30).proportion_ci(method="wilson").low, abs=1e-4
    )


def test_removal_fills_only_the_region_and_controls_have_its_area():
    pixels, mask = torch.full((32, 32, 3), 40, dtype=torch.uint8), torch.zeros(32, 32, dtype=torch.bool)
    mask[5:12, 5:12] = True
    pixels[mask] = 250
    controls = control_masks(mask, seed=0)
    assert (controls.sum((1, 2)) == 49).all() and not (controls & mask).any()
    without, control = removed(pixels, torch.stack([mask, controls[0]]))
    assert (without == 40).all() and (control[mask] == 250).all()


def test_cams_equal_the_packages_on_the_users_own_module():
    torch.manual_seed(0)
    module = nn.Sequential(
        nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Conv2d(4, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(256, 3)
    ).eval()
    image = torch.randn(3, 12, 12)
    network = prepare(module, image.shape)
    expected = [
        GradCAM(module, [layer])(image[None], [ClassifierOutputTarget(1)])[0]
        for layer in (module[0], module[2])
    ]
    found = cam_maps(network, image, 1, "Grad-CAM")
    np.testing.assert_allclose(found / found.amax((1, 2), keepdim=True), expected, atol=1e-3)
    assert [len(cam_maps(network, image, 1, name)) for name in ("XGradCAM", "LayerCAM", "FullGrad")] == [
        2,
        2,
        3,
    ]


@pytest.mark.parametrize(
    ("pool", "reference"),
    [(nn.functional.avg_pool2d, ndimage.uniform_filter), (nn.functional.max_pool2d, ndimage.maximum_filter)],
)
def test_pooling_one_side_at_a_time_equals_the_square(pool, reference):
    values = np.random.default_rng(0).random((20, 31), np.float32)
    expected = reference(values, 7, mode="constant")
    assert pooled_around(pool, torch.tensor(values), 3).numpy() == pytest.approx(expected, abs=1e-5)
