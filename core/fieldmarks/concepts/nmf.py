"""Non-negative matrix factorisation by hierarchical alternating least squares."""

import torch
import torch.nn.functional as F
from torch import Tensor

COARSE_SIDE = 56
MAX_SWEEPS, TOLERANCE = 200, 5e-4
FREE_SWEEPS, LOCAL_SWEEPS, FINE_SWEEPS = 10, 20, 2
TINY = 1e-12


def factorise(maps: Tensor, count: int, *, radius: float | None = None) -> tuple[Tensor, Tensor]:
    """Non-negative `[n, h, w]` maps ≈ weights `[n, count]` @ parts `[count, h, w]`. Not random.

    With a `radius`, as a share of the image's side, each part pays a ridge penalty that grows with the
    fourth power of the distance from its centre, so that it keeps to one place.
    Most sweeps run on maps pooled to about 56 pixels a side, which settles the weights.
    """
    coarse = F.avg_pool2d(maps, max(1, min(maps.shape[1:]) // COARSE_SIDE), ceil_mode=True)
    weights, parts = _start(coarse, count)
    _converge(coarse, weights, parts, FREE_SWEEPS if radius else MAX_SWEEPS)
    windows = None
    if radius:
        centres = _peaks(parts)
        for _ in range(LOCAL_SWEEPS):
            _sweep(coarse, weights, parts, _windows(centres, radius, coarse), repeats=2)
            centres = _centroids(parts)
        windows = _windows(centres, radius, maps)
    parts = F.interpolate(parts[None], size=maps.shape[1:])[0].contiguous()
    for _ in range(FINE_SWEEPS):
        _sweep(maps, weights, parts, windows, repeats=3)
    return weights.T, parts


def _converge(maps: Tensor, weights: Tensor, parts: Tensor, sweeps: int) -> None:
    previous = torch.inf
    for sweep in range(1, sweeps + 1):
        _sweep(maps, weights, parts, None, repeats=1)
        if sweep % 10 == 0:
            error = float(torch.addmm(maps.flatten(1), weights.T, parts.flatten(1), alpha=-1).norm())
            if previous - error <= 10 * TOLERANCE * error:
                return
            previous = error


def _sweep(maps: Tensor, weights: Tensor, parts: Tensor, windows: Tensor | None, *, repeats: int) -> None:
    matrix, rows = maps.flatten(1), parts.view(len(parts), -1)
    _improve(rows, weights @ weights.T, weights @ matrix, windows, repeats)
    lengths = rows.norm(dim=1, keepdim=True).clamp(min=TINY)
    rows /= lengths
    weights *= lengths
    _improve(weights, rows @ rows.T, rows @ matrix.T, None, repeats)


def _improve(factor: Tensor, gram: Tensor, product: Tensor, windows: Tensor | None, repeats: int) -> None:
    """Exact updates of each row of `factor` in turn, with the other factor held still."""
    scale = gram.diagonal().clamp(min=TINY)[:, None]
    others, product = (gram / scale).fill_diagonal_(0), product / scale
    for _ in range(repeats):
        for number, row in enumerate(factor):
            torch.clamp_min(torch.addmv(product[number], factor.T, others[number], alpha=-1), 0, out=row)
            if windows is not None:
                row *= windows[number]


def _start(maps: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """NNDSVD: the stronger sign of each singular pair. Rows past the number of maps stay zero."""
    matrix = maps.flatten(1)
    gram = matrix @ matrix.T
    # MPS has neither float64 nor eigh, and this matrix is small.
    vectors = torch.linalg.eigh(gram.cpu().double() if gram.is_mps else gram.double())[1]
    left = F.pad(vectors.flip(1)[:, :count].T, (0, 0, 0, max(0, count - len(matrix)))).to(matrix)
    right = left @ matrix
    positive = left.relu().norm(dim=1) * right.relu().norm(dim=1)
    negative = (-left).relu().norm(dim=1) * (-right).relu().norm(dim=1)
    sign = torch.where(positive >= negative, 1, -1)[:, None]
    return (sign * left).relu().contiguous(), (sign * right).relu().view(count, *maps.shape[1:])


def _places(like: Tensor) -> Tensor:
    """`[pixels, 2]`: the centre of each pixel, from 0 to 1."""
    return torch.cartesian_prod(*((torch.arange(side).to(like) + 0.5) / side for side in like.shape[1:]))


def _peaks(parts: Tensor) -> Tensor:
    """Where each part has the most mass nearby."""
    steps = [torch.linspace(0, 1, side).to(parts) for side in parts.shape[1:]]
    rows, columns = (torch.exp(-(((step[:, None] - step) / 0.064) ** 2)) for step in steps)
    return _places(parts)[(rows @ parts @ columns).flatten(1).argmax(1)]


def _centroids(parts: Tensor) -> Tensor:
    energy = parts.flatten(1).square()
    return energy @ _places(parts) / energy.sum(1, keepdim=True).clamp(min=TINY)


def _windows(centres: Tensor, radius: float, like: Tensor) -> Tensor:
    offsets = (_places(like).T - centres[:, :, None]) / radius
    return 1 / (1 + offsets.square().sum(1).square())
