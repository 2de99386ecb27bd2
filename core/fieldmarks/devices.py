"""Choosing a device, and using it exactly."""

import logging
import platform
import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import psutil
import torch
import torch.nn.functional as F
from filelock import FileLock, Timeout
from torch import Tensor
from torch.overrides import TorchFunctionMode

from fieldmarks.errors import FieldmarksError, is_out_of_memory
from fieldmarks.paths import cache_folder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Choice:
    device: torch.device
    why_no_gpu: str = ""


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA, then MPS, then the CPU. `spread` also gives each process a GPU of its own."""
    return _choice(name).device


def device_text(name: str = "auto") -> str:
    """For a page."""
    choice = _choice(name)
    if choice.device.type == "cuda":
        return f"On the {torch.cuda.get_device_name(choice.device)}"
    kind = "On the CPU" if choice.device.type == "cpu" else "On the GPU"
    return f"{kind}, as the GPU can't be used: {choice.why_no_gpu}" if choice.why_no_gpu else kind


@cache
def _choice(name: str) -> _Choice:
    if name not in ("auto", "spread"):
        if fault := _fault(name):
            raise FieldmarksError(
                f"The device {name!r} isn't available here ({fault}). Use auto, cpu, cuda or mps."
            )
        return _Choice(torch.empty(0, device=name).device)
    gpus = torch.cuda.device_count()  # it counts cards that can't run anything too
    if name == "spread" and gpus > 1:
        name = f"cuda:{claim_slot()[0] % gpus}"
    else:
        name = "cuda" if gpus or shutil.which("nvidia-smi") else "mps" if torch.mps.is_available() else "cpu"
    if fault := _fault(name):
        log.warning("The work runs on the CPU, as the GPU can't be used: %s.", fault)
        return _Choice(torch.device("cpu"), fault)
    return _Choice(torch.empty(0, device=name).device)


def _fault(name: str) -> str:
    """Why real kernels don't run there. Memory can be had even on a card that PyTorch has none for."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(1, 1, 4, 4, device=name)
            (F.conv2d(ones, ones[..., :2, :2]) @ ones[..., :3, :]).sum().item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return str(error).strip().splitlines()[0].split(". ")[0].rstrip(".")
    return ""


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
    """What it can still give, the memory that PyTorch holds but doesn't use included."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return psutil.virtual_memory().available


def release_memory() -> None:
    """Give other programs the GPU's memory that PyTorch holds but doesn't use."""
    torch.cuda.empty_cache()
    if torch.mps.is_available():
        torch.mps.empty_cache()


def in_pieces(run: Callable[[slice], Sequence[Tensor]], count: int, size: int) -> list[Tensor]:
    """The joined results for `count` items, `size` at a time, and fewer from when memory runs out."""
    results, done = list[Sequence[Tensor]](), 0
    while done < count or not results:
        try:
            results.append(run(slice(done, done + size)))
            done += size
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error) or (size := min(size, count - done) // 2) == 0:
                raise
    return [torch.cat(parts) if len(parts) > 1 else parts[0] for parts in zip(*results, strict=True)]


@contextmanager
def exact_arithmetic() -> Iterator[None]:
    """Full float32 and repeatable algorithms. cuDNN defaults to TF32, whose errors are near our bound."""
    cudnn: Any = torch.backends.cudnn
    matmul = torch.backends.cuda.matmul
    before = (cudnn.conv.fp32_precision, matmul.fp32_precision, cudnn.deterministic, cudnn.benchmark)
    cudnn.conv.fp32_precision = matmul.fp32_precision = "ieee"
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        with _UnevenPoolingOnHost() if torch.mps.is_available() else nullcontext():
            yield
    finally:
        cudnn.conv.fp32_precision, matmul.fp32_precision, cudnn.deterministic, cudnn.benchmark = before


class _UnevenPoolingOnHost(TorchFunctionMode):
    """MPS pools only to sizes that divide the input's. VGG at 128 pixels goes from 4 to 7."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is F.adaptive_avg_pool2d and not args[0].is_cpu:
            images, size = args[0], [*args, *kwargs.values()][1]
            sides = (size, size) if isinstance(size, int) else size
            if any(own % (side or own) for own, side in zip(images.shape[-2:], sides, strict=True)):
                return func(images.cpu(), size).to(images.device)
        return func(*args, **kwargs)
