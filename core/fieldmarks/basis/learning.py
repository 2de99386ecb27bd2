"""Learn an orthonormal concept basis from unlabelled activations."""

import math
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass

import torch
from torch import Tensor

from fieldmarks.basis.activations import (
    Activations,
    Moments,
    as_patches,
    checked,
    measure_moments,
    shuffled_batches,
)
from fieldmarks.basis.basis import Basis
from fieldmarks.basis.head import Head, starts_with_average_pool
from fieldmarks.basis.losses import classifier_loss, detector_losses, inactive_loss
from fieldmarks.basis.schedule import rate_factor, should_stop
from fieldmarks.basis.settings import BasisSettings
from fieldmarks.errors import FieldmarksError

_MIN_BATCHES = 24  # per epoch, so that a few images still get enough steps
_SCALAR_RATE = 0.5  # of log b and log M, relative to the learning rate
_VARIANCE_FLOOR = 1e-4  # relative to the mean variance; dead channels have none of their own
_ACTIVITY_MEMORY = 0.9
_WARM_UP_STEPS = 70
_WARM_UP_SKEW_WEIGHT = 8.0
_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")
_ON_HOST = ("settings", "history")  # float64, which MPS lacks


@dataclass(frozen=True)
class EpochLosses:
    """An epoch's mean of each loss, and their weighted total. Plain UIBE reports 0 as its classifier loss."""

    total: float
    sparsity: float
    max_activation: float
    inactive: float
    margin: float
    classifier: float


class Trainer:
    """Learns a basis epoch by epoch, on the activations' device.

    `head` is needed unless `settings.classifier` is 0. Given the `state()` of a trainer with the same inputs,
    it goes on to the very result that the other would have reached. Memory does not grow with the images.
    """

    def __init__(
        self,
        activations: Activations,
        settings: BasisSettings,
        *,
        head: Head | None = None,
        state: Mapping[str, Tensor] | None = None,
    ) -> None:
        if settings.classifier and head is None:
            raise FieldmarksError(
                "The classifier loss needs the model's head. Pass it, or set classifier to 0."
            )
        self._activations, self._settings = activations, settings
        self._head = head if settings.classifier else None
        self._moments = measure_moments(activations)
        if not self._moments.covariance.trace() > 0:
            raise FieldmarksError(
                "The layer gives the same values everywhere. Choose another layer or more images."
            )
        self._pooled = self._head is not None and starts_with_average_pool(
            self._head, next(checked(activations))
        )
        size, device = len(self._moments.mean), self._moments.mean.device
        self._directions = torch.eye(size, device=device)
        self._turn = torch.zeros(
            size, size, device=device
        )  # Adam's step: an angle for each pair of directions
        self._log_scalars = torch.full((2,), math.log(0.5), device=device)  # log b and log M
        self._activity = torch.zeros(size, device=device)
        self._steps = 0
        self._optimiser = torch.optim.Adam(
            [{"params": [self._turn]}, {"params": [self._log_scalars]}], fused=True
        )
        self.history: list[EpochLosses] = []
        if state is not None:
            self._restore(state)

    @property
    def finished(self) -> bool:
        return should_stop([epoch.total for epoch in self.history], max_epochs=self._settings.max_epochs)

    def run_epoch(self, *, on_progress: Callable[[float], object] = lambda share: None) -> EpochLosses:
        """One pass over the images. `on_progress` gets the share of the epoch that is done, after each step.

        To cancel, raise from it, and resume later from a `state()` that was taken between epochs.
        """
        settings, images = self._settings, self._moments.images
        factor = rate_factor([epoch.total for epoch in self.history], max_epochs=settings.max_epochs)
        turn_group, scalar_group = self._optimiser.param_groups
        turn_group["lr"] = factor * settings.learning_rate / math.sqrt(len(self._directions))
        scalar_group["lr"] = factor * settings.learning_rate * _SCALAR_RATE

        sums, done = torch.zeros(()), 0
        for batch in shuffled_batches(
            self._activations,
            images=images,
            batch_size=min(settings.batch_size, math.ceil(images / _MIN_BATCHES)),
            seed=hash((settings.seed, len(self.history))),
        ):
            sums = sums + self._step(batch.float()) * len(batch)
            done += len(batch)
            on_progress(done / images)
        if not sums.isfinite().all():
            raise FieldmarksError("The loss is no longer finite. Lower the learning rate and learn again.")
        # One Newton–Schulz step clears the rounding errors of the epoch's rotations.
        rows = self._directions
        self._directions = (1.5 * rows - 0.5 * rows @ rows.T @ rows).contiguous()
        self.history.append(EpochLosses(*(sums / images).tolist()))
        return self.history[-1]

    def basis(self) -> Basis:
        """The basis as it stands."""
        rows, offset = self._directions, self._log_scalars[0].exp()
        thresholds = rows @ self._moments.mean + offset * self._deviations(rows)
        return Basis(kind=self._settings.kind, directions=rows.clone(), thresholds=thresholds)

    def state(self) -> dict[str, Tensor]:
        """A copy, on the CPU, of all that a resumed run needs. Fit for `safetensors.torch.save_file`."""
        state = {
            "settings": torch.tensor(astuple(self._settings), dtype=torch.float64),
            "images": torch.tensor(self._moments.images),
            "mean": self._moments.mean,
            "covariance": self._moments.covariance,
            "directions": self._directions,
            "log_scalars": self._log_scalars,
            "activity": self._activity,
            "steps": torch.tensor(self._steps),
            "history": torch.tensor([astuple(epoch) for epoch in self.history], dtype=torch.float64),
        }
        for index, adam in self._optimiser.state_dict()["state"].items():
            state |= {f"adam.{index}.{key}": adam[key] for key in _ADAM_STATE}
        return {key: value.to("cpu", copy=True).contiguous() for key, value in state.items()}

    def _restore(self, state: Mapping[str, Tensor]) -> None:
        fresh = self.state()
        if not (
            fresh.keys() <= state.keys()
            and all(state[key].cpu().equal(fresh[key]) for key in ("settings", "images"))
            and state["mean"].shape == fresh["mean"].shape
            and (state["mean"].cpu() - fresh["mean"]).norm() <= 1e-3 * fresh["covariance"].trace().sqrt()
        ):
            raise FieldmarksError(
                "The checkpoint is of other images or settings. Learn the basis from the start."
            )
        own = {
            key: value.to(self._turn.device, copy=True) for key, value in state.items() if key not in _ON_HOST
        }
        # The saved moments, because their last digits depend on how the stream was batched.
        self._moments = Moments(self._moments.images, own["mean"], own["covariance"])
        self._directions, self._activity, self._steps = own["directions"], own["activity"], int(own["steps"])
        self._log_scalars.copy_(own["log_scalars"])
        self.history = [EpochLosses(*row) for row in state["history"].tolist()]
        if self._steps:
            adam = {index: {key: own[f"adam.{index}.{key}"] for key in _ADAM_STATE} for index in (0, 1)}
            self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": adam})

    def _deviations(self, directions: Tensor) -> Tensor:
        """The standard deviation of all patches along each direction."""
        covariance = self._moments.covariance
        # wᵀCw has the gradient 2Cw, so doubling a one-sided gradient saves a matrix product.
        variance = torch.linalg.vecdot(directions.detach() @ covariance, directions)
        return (2 * variance - variance.detach() + _VARIANCE_FLOOR * covariance.diagonal().mean()).sqrt()

    def _losses(self, batch: Tensor, directions: Tensor, log_scalars: Tensor) -> tuple[Tensor, Tensor]:
        """What this step minimises, and the fields of `EpochLosses`."""
        settings = self._settings
        offset, margin = log_scalars.exp()
        deviations = self._deviations(directions)
        weights = directions / (deviations * margin)[:, None]
        logits = torch.addmm(-(weights @ self._moments.mean + offset / margin), as_patches(batch), weights.T)
        sparsity, max_activation, activity = detector_losses(logits, sharpening=settings.sharpening)

        # Most batches lack any one rare concept, so a running mean decides which detectors are inactive.
        self._activity = self._activity.lerp(activity.detach(), 1 - _ACTIVITY_MEMORY if self._steps else 1.0)
        inactive = inactive_loss(activity - activity.detach() + self._activity, coverage=settings.coverage)

        classifier = torch.zeros_like(margin)
        if self._head is not None:
            axes = directions * deviations[:, None]
            classifier = classifier_loss(
                self._head, batch, logits, margin=margin, axes=axes, pooled=self._pooled
            )

        losses = torch.stack([sparsity, max_activation, inactive, 1 / margin, classifier])
        steady = settings.sparsity * sparsity + settings.inactive * inactive + settings.margin / margin
        phased = settings.max_activation * max_activation + settings.classifier * classifier
        objective = total = steady + phased
        if self._steps < _WARM_UP_STEPS:
            # At the start a third of the detectors fire on any patch, and the two phased losses would keep it
            # so. Meanwhile skewness turns the directions to face rare, strong patterns, which keeps pairs of
            # concepts from getting stuck on one detector.
            skewness = (logits * margin + offset).pow(3).mean()
            objective = (
                steady + phased * (self._steps / _WARM_UP_STEPS) ** 2 - _WARM_UP_SKEW_WEIGHT * skewness
            )
        return objective, torch.cat([total[None], losses]).detach()

    def _step(self, batch: Tensor) -> Tensor:
        rows = self._directions
        with torch.enable_grad():
            inputs = rows.detach().requires_grad_(), self._log_scalars.detach().requires_grad_()
            objective, losses = self._losses(batch, *inputs)
            gradient, self._log_scalars.grad = torch.autograd.grad(objective, inputs)

        # Each step is a small Cayley rotation of the current basis, so no gradient passes through the solve.
        torque = gradient @ rows.T
        self._turn.grad = torque - torque.T
        self._turn.zero_()
        self._optimiser.step()
        system = self._turn * -0.5
        system.diagonal().add_(1)
        self._directions = (2 * torch.linalg.solve(system, rows) - rows).contiguous()
        self._steps += 1
        return losses
