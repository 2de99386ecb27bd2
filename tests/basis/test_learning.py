import math
from dataclasses import astuple, replace

import pytest
import safetensors.torch
import torch
from scipy.optimize import linear_sum_assignment

from fieldmarks.basis.firing import measure_usage
from fieldmarks.basis.influence import remove_detectors
from fieldmarks.basis.learning import Trainer
from fieldmarks.basis.settings import BasisSettings
from fieldmarks.errors import FieldmarksError

SHORT = BasisSettings(max_epochs=4)


def learn_basis(activations, settings, *, head=None):
    trainer = Trainer(activations, settings, head=head)
    while not trainer.finished:
        trainer.run_epoch()
    return trainer.basis()


def planted(size=16, images=48, *, per_patch=2, seed=0):
    """Activations that mix a few concepts on each patch, the concepts' directions, and a linear head."""
    torch.manual_seed(seed)
    directions = torch.linalg.qr(torch.randn(size, size)).Q
    shape = (images, 7, 7, size)
    codes = (torch.rand(shape) < per_patch / size) * (1 + torch.rand(shape)) + 0.05 * torch.randn(shape)
    weights = 3 * torch.randn(size, 10)
    return (codes @ directions).movedim(-1, 1), directions, lambda x: x.mean((2, 3)) @ weights


@pytest.mark.parametrize("settings", [BasisSettings(), BasisSettings().without_classifier_loss()])
@pytest.mark.parametrize(("size", "per_patch", "seed"), [(64, 2, 0), (64, 3, 1), (96, 2, 2)])
def test_recovers_a_planted_rotation(settings, size, per_patch, seed):
    activations, directions, head = planted(size, 300, per_patch=per_patch, seed=seed)
    basis = learn_basis(activations.half().split(50), settings, head=head)
    cosines = (basis.directions @ directions.T).abs().numpy()
    assert cosines[linear_sum_assignment(-cosines)].mean() > 0.95
    torch.testing.assert_close(basis.directions @ basis.directions.T, torch.eye(size))
    assert basis.kind == settings.kind
    # The inactive loss asks for a share τ of the patches, even where fewer hold a concept.
    expected = max(settings.coverage, 1 - (1 - per_patch / size) ** size)
    assert measure_usage(basis, [activations]).explained == pytest.approx(expected, abs=0.03)


def test_starts_as_the_paper_does():
    activations, _, head = planted()
    basis = Trainer([activations], SHORT, head=head).basis()
    deviation, mean = torch.std_mean(activations, (0, 2, 3))
    assert basis.directions.equal(torch.eye(16))
    torch.testing.assert_close(basis.thresholds, mean + 0.5 * deviation, atol=1e-3, rtol=0)


@pytest.mark.parametrize("epochs_before", [0, 1, 3])
def test_a_cancelled_run_resumes_to_the_identical_result(epochs_before):
    activations, _, head = planted()
    whole = learn_basis(activations.split(7), SHORT, head=head)

    trainer = Trainer(activations.split(7), SHORT, head=head)
    for _ in range(epochs_before):
        trainer.run_epoch()
    state = trainer.state()

    def cancel(share):
        if share > 0.5:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        trainer.run_epoch(on_progress=cancel)
    state = safetensors.torch.load(safetensors.torch.save(state))
    resumed = Trainer(activations.split(20), SHORT, head=head, state=state)
    assert resumed.history == trainer.history
    while not resumed.finished:
        resumed.run_epoch()
    assert resumed.basis().directions.equal(whole.directions)
    assert resumed.basis().thresholds.equal(whole.thresholds)


def test_the_seed_matters():
    activations, _, head = planted()
    first, second = (learn_basis([activations], replace(SHORT, seed=seed), head=head) for seed in (0, 1))
    assert not first.directions.equal(second.directions)


def test_reports_each_loss_and_their_weighted_total():
    activations, _, head = planted()
    total, *terms = astuple(Trainer([activations], SHORT, head=head).run_epoch())
    weights = SHORT.sparsity, SHORT.max_activation, SHORT.inactive, SHORT.margin, SHORT.classifier
    assert total == pytest.approx(sum(w * term for w, term in zip(weights, terms, strict=True)), rel=1e-4)


def entropy_without_concepts(basis, activations, head):
    bare = remove_detectors(basis, activations, range(len(basis)))
    return float(torch.distributions.Categorical(logits=head(bare).detach()).entropy().mean())


def convolutional_head(confidence):
    head = torch.nn.Sequential(torch.nn.ReLU(inplace=True), torch.nn.Conv2d(16, 5, 7), torch.nn.Flatten())
    head[1].weight.data *= confidence
    return head


def test_the_classifier_loss_passes_through_a_convolutional_head():
    activations, _, _ = planted()
    activations[:, 3] = 0  # a dead channel
    head, before = convolutional_head(confidence=30), activations.clone()
    with torch.no_grad():
        guided = learn_basis([activations], SHORT, head=head)
    plain = learn_basis([activations], SHORT.without_classifier_loss())
    assert guided.thresholds.isfinite().all()
    assert not torch.allclose(guided.directions, plain.directions, atol=1e-3)
    assert entropy_without_concepts(guided, activations, head) > entropy_without_concepts(
        plain, activations, head
    )
    assert activations.equal(before)
    assert all(parameter.grad is None for parameter in head.parameters())


def test_the_classifier_loss_has_nothing_to_gain_from_an_untrained_head():
    """It raises the entropy of the predictions, which here is at its ceiling from the start."""
    activations, _, _ = planted()
    activations[:, 3] = 0
    head = convolutional_head(confidence=1)
    plain = learn_basis([activations], SHORT.without_classifier_loss())
    assert entropy_without_concepts(plain, activations, head) > 0.99 * math.log(5)
    assert 0 < (learn_basis([activations], SHORT, head=head).directions - plain.directions).abs().max() < 0.01


def test_refuses_what_it_cannot_learn_from():
    activations, _, head = planted()
    with pytest.raises(FieldmarksError, match="needs the model's head"):
        Trainer([activations], SHORT)
    with pytest.raises(FieldmarksError, match="same values"):
        Trainer([torch.ones(3, 16, 2, 2)], SHORT, head=head)
    with pytest.raises(FieldmarksError, match="no images"):
        Trainer(iter([activations]), SHORT, head=head)
    state = Trainer([activations], SHORT, head=head).state()
    with pytest.raises(FieldmarksError, match="other images or settings"):
        Trainer([activations], replace(SHORT, seed=1), head=head, state=state)
    with pytest.raises(FieldmarksError, match="other images or settings"):
        Trainer([activations + 1], SHORT, head=head, state=state)
