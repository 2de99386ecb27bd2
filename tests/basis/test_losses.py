import pytest
import torch

from fieldmarks.basis.losses import classifier_loss, detector_losses, inactive_loss


def test_detector_losses_and_gradients_match_the_formulas():
    torch.manual_seed(0)
    logits = (5 * torch.randn(40, 6, dtype=torch.float64)).requires_grad_()
    y = logits.sigmoid()
    q = y / y.sum(1, keepdim=True)
    expected = -(q * q.log2()).sum(1).mean(), -(q * y.log2()).sum(1).mean(), (y**2.5).mean(0)
    for got, wanted in zip(detector_losses(logits, sharpening=2.5), expected, strict=True):
        torch.testing.assert_close(got, wanted)
        slope = torch.rand_like(got)
        torch.testing.assert_close(*(torch.autograd.grad(v, logits, slope, True) for v in (got, wanted)))


def test_a_patch_far_below_every_threshold_has_a_finite_gradient():
    logits = torch.full((2, 4), -500.0, requires_grad=True)
    sparsity, max_activation, _ = detector_losses(logits, sharpening=2.5)
    (sparsity + max_activation).backward()
    assert (logits.grad < 0).all() and logits.grad.isfinite().all()


def test_inactive_loss_by_hand():
    # Each of 4 detectors owes 0.2; they fall short by all of it, half of it, and not at all.
    assert inactive_loss(torch.tensor([0.0, 0.1, 0.2, 0.9]), coverage=0.8) == pytest.approx(1.5 / 4)


@pytest.mark.parametrize("pooled", [False, True])
def test_classifier_loss_matches_equations_4_and_5(pooled):
    torch.manual_seed(0)
    activations, logits, axes = torch.randn(2, 4, 2, 3), torch.randn(2, 2, 3, 4), torch.randn(4, 4)

    def head(x):
        return x.mean((2, 3))

    distances = 0.3 * logits
    edited = activations - torch.einsum("ihwk,kd->idhw", (5 * distances).sigmoid() * distances, axes)
    p = head(edited).softmax(1)
    got = classifier_loss(
        head, activations, logits.view(-1, 4), margin=torch.tensor(0.3), axes=axes, pooled=pooled
    )
    torch.testing.assert_close(got, (p * p.log2()).sum(1).mean())
