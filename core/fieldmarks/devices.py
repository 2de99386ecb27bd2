"""Choosing a device, and using it exactly."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import torch
from filelock import FileLock, Timeout

from fieldmarks.errors import FieldmarksError
from fieldmarks.paths import cache_folder


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA, then MPS, then the CPU. `spread` also gives each process a GPU of its own."""
    if name == "spread" and torch.cuda.device_count() > 1:
        name = f"cuda:{claim_slot()[0] % torch.cuda.device_count()}"
    elif name in ("auto", "spread"):
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise FieldmarksError(
            f"The device {name!r} isn't available here. Use auto, cpu, cuda or mps."
        ) from error


@cache
def claim_slot() -> tuple[int, FileLock]:
    """The lowest number that no other living worker on this machine holds."""
    (folder := cache_folder() / "slots").mkdir(parents=True, exist_ok=True)
    number = 0
    while True:
        lock = FileLock(folder / f"{platform.node()}-{number}.lock", thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            return number, lock
        number += 1


def free_bytes(device: torch.device) -> int:
    """What a GPU can still give, the memory that PyTorch holds but doesn't use included."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()


@contextmanager
def exact_arithmetic() -> Iterator[None]:
    """Full float32 and repeatable algorithms. cuDNN defaults to TF32, whose errors are near our bound."""
    cudnn: Any = torch.backends.cudnn
    matmul = torch.backends.cuda.matmul
    before = (cudnn.conv.fp32_precision, matmul.fp32_precision, cudnn.deterministic, cudnn.benchmark)
    cudnn.conv.fp32_precision = matmul.fp32_precision = "ieee"
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        cudnn.conv.fp32_precision, matmul.fp32_precision, cudnn.deterministic, cudnn.benchmark = before
