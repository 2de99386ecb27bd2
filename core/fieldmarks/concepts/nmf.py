"""Non-negative matrix factorisation by hierarchical alternating least squares, of one image or a batch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmarks.concepts.grids import places

COARSE_SIDE = 56
MAX_SWEEPS, CHECKED_SWEEPS, TOLERANCE = 200, 10, 5e-4
FREE_SWEEPS, LOCAL_SWEEPS, FINE_SWEEPS = 10, 20, 2
TINY = 1e-12


def factorise(
    maps: Tensor, count: int, *, radius: float | None = None, sweeps: int | None = None
) -> tuple[Tensor, Tensor]:
    """Non-negative `[..., n, h, w]` maps ≈ weights `[..., n, count]` @ parts `[..., count, h, w]`.

    It is not random. With a `radius`, as a share of the image's side, each part pays a ridge penalty that
    grows with the fourth power of the distance from its centre, so that it keeps to one place.
    Most sweeps run on maps pooled to about 56 pixels a side, which settles the weights. They go on until the
    error stops falling, unless their number is given.
    """
    batch, maps = maps.shape[:-3], maps.reshape(-1, *maps.shape[-3:])
    factor = min(maps.shape[2:]) // COARSE_SIDE
    coarse = F.avg_pool2d(maps, factor, ceil_mode=True) if factor > 1 else maps.contiguous()
    weights, parts = _start(coarse, count)
    if radius or sweeps:
        for _ in range(sweeps or FREE_SWEEPS):
            _sweep(coarse, weights, parts, None, repeats=1)
    else:
        _converge(coarse, weights, parts)
    windows = None
    if radius:
        centres = _peaks(parts)
        for _ in range(LOCAL_SWEEPS):
            _sweep(coarse, weights, parts, _windows(centres, radius, coarse), repeats=2)
            centres = _centroids(parts)
        windows = _windows(centres, radius, maps)
    parts = F.interpolate(parts, size=maps.shape[2:]).contiguous()
    for _ in range(FINE_SWEEPS):
        _sweep(maps, weights, parts, windows, repeats=3)
    return weights.mT.reshape(*batch, -1, count), parts.view(*batch, *parts.shape[1:])


def _converge(maps: Tensor, weights: Tensor, parts: Tensor) -> None:
    """Each image keeps what it had when its own error stopped falling, so its batch makes no difference."""
    moving = (weights.clone(), parts.clone())
    previous = torch.full_like(maps[:, 0, 0, 0], torch.inf)
    is_done = previous < 0
    for _ in range(MAX_SWEEPS // CHECKED_SWEEPS):
        for _ in range(CHECKED_SWEEPS):
            _sweep(maps, *moving, None, repeats=1)
        for kept, new in zip((weights.flatten(1), parts.flatten(1)), moving, strict=True):
            kept.copy_(kept.where(is_done[:, None], new.flatten(1)))
        error = torch.baddbmm(maps.flatten(2), moving[0].mT, moving[1].flatten(2), alpha=-1).norm(dim=(1, 2))
        is_done, previous = is_done | (previous - error <= CHECKED_SWEEPS * TOLERANCE * error), error
        if maps.is_cpu and is_done.all():  # asking a GPU would make it wait
            return


def _sweep(maps: Tensor, weights: Tensor, parts: Tensor, windows: Tensor | None, *, repeats: int) -> None:
    matrix, rows = maps.flatten(2), parts.view(*parts.shape[:2], -1)
    _improve(rows, weights @ weights.mT, weights @ matrix, windows, repeats)
    lengths = rows.norm(dim=2, keepdim=True).clamp(min=TINY)
    rows /= lengths
    weights *= lengths
    _improve(weights, rows @ rows.mT, rows @ matrix.mT, None, repeats)


def _improve(factor: Tensor, gram: Tensor, product: Tensor, windows: Tensor | None, repeats: int) -> None:
    """Exact updates of each row of `factor` in turn, with the other factor held still."""
    scale = gram.diagonal(dim1=1, dim2=2).clamp(min=TINY)[..., None]
    others, product = gram / scale, product / scale
    others.diagonal(dim1=1, dim2=2).zero_()
    rows = list(enumerate(zip(*(part.split(1, 1) for part in (factor, product, others)), strict=True)))
    for _ in range(repeats):
        for number, (row, own, rest) in rows:
            torch.clamp_min(torch.baddbmm(own, rest, factor, alpha=-1), 0, out=row)
            if windows is not None:
                row *= windows[:, number, None]


def _start(maps: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """NNDSVD: the stronger sign of each singular pair. Rows past the rank's bound stay zero."""
    matrix = maps.flatten(2)
    is_wide = matrix.shape[1] <= matrix.shape[2]  # solve the smaller of the two eigenproblems
    gram = matrix @ matrix.mT if is_wide else matrix.mT @ matrix
    # MPS has neither float64 nor eigh, and this matrix is small.
    vectors = torch.linalg.eigh(gram.double() if gram.is_cuda else gram.cpu().double())[1]
    vectors = F.pad(vectors.flip(2)[..., :count].mT, (0, 0, 0, max(0, count - gram.shape[1]))).to(matrix)
    left = vectors if is_wide else F.normalize(vectors @ matrix.mT, dim=2)
    right = left @ matrix
    positive = left.relu().norm(dim=2) * right.relu().norm(dim=2)
    negative = (-left).relu().norm(dim=2) * (-right).relu().norm(dim=2)
    sign = torch.where(positive >= negative, 1, -1)[..., None]
    return (sign * left).relu().contiguous(), (sign * right).relu().contiguous().unflatten(2, maps.shape[2:])


def _peaks(parts: Tensor) -> Tensor:
    """Where each part has the most mass nearby."""
    steps = [torch.linspace(0, 1, side, dtype=parts.dtype, device=parts.device) for side in parts.shape[2:]]
    rows, columns = (torch.exp(-(((step[:, None] - step) / 0.064) ** 2)) for step in steps)
    return places(parts)[(rows @ parts @ columns).flatten(2).argmax(2)]


def _centroids(parts: Tensor) -> Tensor:
    energy = parts.flatten(2).square()
    return energy @ places(parts) / energy.sum(2, keepdim=True).clamp(min=TINY)


def _windows(centres: Tensor, radius: float, like: Tensor) -> Tensor:
    offsets = (places(like).T - centres[..., None]) / radius
    return 1 / (1 + offsets.square().sum(2).square())
