"""What kind of file was given as a checkpoint, and what to do if it is of another kind."""

import re
import tarfile
from pathlib import Path
from typing import BinaryIO, Literal

import torch

from fieldmarks.errors import FieldmarksError

_ONNX = re.compile(rb"\x08[\x01-\x20]\x12")  # the format's version, then the exporter's name
_OLD_CONTAINER = torch.serialization.MAGIC_NUMBER.to_bytes(10, "little")
_WANTED = "Give the file that torch.save or safetensors wrote."


def container_of(path: Path) -> Literal["safetensors", "torch"]:
    with path.open("rb") as file:
        head = file.read(64)
        if head.startswith(b"PK\x03\x04"):
            file.seek(0)
            _check_zip(path, file)
            return "torch"
    if tarfile.is_tarfile(path):
        with tarfile.open(path) as archive:
            is_pytorchs = "storages" in archive.getnames()
        raise FieldmarksError(
            f"{path.name} is in PyTorch's first format. {conversion(loading(path), 'model')}"
            if is_pytorchs
            else f"{path.name} is an archive. Unpack it, and give the checkpoint in it."
        )
    if head[8:9] == b"{":
        return "safetensors"
    if _OLD_CONTAINER in head:
        return "torch"
    raise FieldmarksError(f"{path.name} {_other_kind(path, head)}")


def loading(path: Path) -> str:
    return f"torch.load({path.name!r}, map_location='cpu', weights_only=False)"


def conversion(load: str, weights: str) -> str:
    """Advice with a script, in which `weights` is an expression of `model`."""
    return (
        "If you trust the file, convert it where its classes can be imported:\n"
        f"    import {'pickle, ' if 'pickle.load' in load else ''}torch\n"
        f"    model = {load}\n"
        f"    torch.save({weights}, 'weights.pt')"
    )


def _check_zip(path: Path, file: BinaryIO) -> None:
    try:
        records = torch._C.PyTorchFileReader(file).get_all_records()  # as torch.load will see them
    except RuntimeError:
        records = []
    if "constants.pkl" in records:
        load = f"torch.jit.load({path.name!r}, map_location='cpu')"
        raise FieldmarksError(
            f"{path.name} is a TorchScript program. {conversion(load, 'model.state_dict()')}"
        )
    if "data.pkl" not in records:
        raise FieldmarksError(f"{path.name} is cut short, or is a zip of other files. {_WANTED}")


def _other_kind(path: Path, head: bytes) -> str:
    if path.suffix.lower() == ".onnx" or _ONNX.match(head):
        return (
            "is an ONNX file, which has no gradients to explain. "
            "Give the PyTorch checkpoint that it was exported from."
        )
    if head.startswith(b"\x89HDF"):
        return "is an HDF5 file, as Keras writes them. Fieldmarks explains PyTorch models."
    if head.startswith(b"version https://git-lfs"):
        return "only points to a file in Git LFS. Fetch that with `git lfs pull`."
    if re.match(rb"\x80[\x02-\x05]", head):
        weights = "model if isinstance(model, dict) else model.state_dict()"
        advice = conversion(f"pickle.load(open({path.name!r}, 'rb'))", weights)
        return f"was written by pickle, not by torch.save, and loading it could run any code. {advice}"
    return f"is not a checkpoint. {_WANTED}"
