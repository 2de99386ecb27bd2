import pytest
import torch
import torch.nn.functional as F

from fieldmarks.basis.basis import Basis
from fieldmarks.basis.dissection import ImageLabels, iou_matrix
from fieldmarks.errors import FieldmarksError

NO_MASKS = torch.zeros(0, 2, 2, dtype=torch.bool)
ONE_CHANNEL = Basis(kind="natural", directions=torch.eye(1), thresholds=torch.tensor([0.5]))


def test_the_category_rule_by_hand():
    top_row = torch.tensor([[1.0, 1], [0, 0]]).expand(3, 1, 2, 2)
    left_column = torch.tensor([[[True, False], [True, False]]])
    images = [ImageLabels(left_column, [0]), ImageLabels(NO_MASKS, [], [1]), ImageLabels(NO_MASKS, [])]
    batches = [(top_row, images)]
    assert iou_matrix(ONE_CHANNEL, batches, ["object", "scene"])[0].tolist() == pytest.approx([1 / 3, 2 / 4])
    assert iou_matrix(ONE_CHANNEL, batches, ["all", "all"])[0].tolist() == pytest.approx([1 / 5, 2 / 6])


def test_matches_a_dense_count():
    torch.manual_seed(0)
    directions = torch.linalg.qr(torch.randn(6, 6)).Q
    basis = Basis(kind="uibe", directions=directions, thresholds=torch.linspace(0, 3, 6))
    activations = torch.randn(12, 6, 3, 4)
    activations[0] = 0  # nothing fires
    present = torch.rand(12, 4) < 0.5
    present[0] = True
    masks = (torch.rand(12, 4, 9, 10) < 0.4) & present[..., None, None]
    masks[present[:, 3], 3] = True
    images = [
        ImageLabels(mask[:3][has[:3]], has[:3].nonzero()[:, 0].tolist(), [3] if has[3] else [])
        for mask, has in zip(masks, present, strict=True)
    ]
    categories = ["object", "part", "object", "scene"]
    got = iou_matrix(basis, [(activations[:5], images[:5]), (activations[5:], images[5:])], categories)

    projected = F.interpolate(F.conv2d(activations, directions[..., None, None]), (9, 10), mode="bilinear")
    fired = projected > basis.thresholds[:, None, None]
    for label, category in enumerate(categories):
        counted = present[:, [other == category for other in categories]].any(1)
        a, b = fired[counted], masks[counted, label, None]
        torch.testing.assert_close(got[:, label], (a & b).sum((0, 2, 3)) / (a | b).sum((0, 2, 3)))


@pytest.mark.parametrize("image", [ImageLabels(NO_MASKS, [0]), ImageLabels(NO_MASKS, [], [1])])
def test_refuses_labels_that_do_not_fit(image):
    with pytest.raises(FieldmarksError, match="labels"):
        iou_matrix(ONE_CHANNEL, [(torch.ones(1, 1, 2, 2), [image])], ["object"])
