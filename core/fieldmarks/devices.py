"""Choosing a device, and using it exactly."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from fieldmarks.errors import FieldmarksError


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA, then MPS, then the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise FieldmarksError(f"The device {name!r} isn't available here. Use auto, cpu, cuda or mps.") from error


def free_bytes(device: torch.device) -> int:
    """What a GPU can still give, the memory that PyTorch holds but doesn't use included."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()


@contextmanager
def exact_arithmetic() -> Iterator[None]:
    """Full float32 and repeatable algorithms. cuDNN defaults to TF32, whose errors are near our bound."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    before = (cudnn.conv.fp32_precision, matmul.fp32_precision, cudnn.deterministic, cudnn.benchmark)
    cudnn.conv.fp32_precision = matmul.fp32_precision = "ieee"
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        cudnn.conv.fp32_precision, matmul.fp32_precision, cudnn.deterministic, cudnn.benchmark = before
