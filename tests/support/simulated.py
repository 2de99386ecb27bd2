"""A pytest plugin that makes a simulated device the GPU. It can't be undone, so it gets a process of its own.

The numbers are the CPU's. It refuses what CUDA refuses (tensors of two devices in one call, a CPU's random
generator) and what MPS refuses (float64, uneven adaptive pooling).
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from fieldmarks import devices

_setup_privateuseone_for_python_backend("simulated")
DEVICE, aten = torch.device("simulated", 0), torch.ops.aten
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, host):
        if host.dtype == torch.float64:
            raise TypeError("The device has no float64.")
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset(), "dtype": host.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, host.shape, device=DEVICE, **layout)
        tensor.host = host
        return tensor

    def __repr__(self):
        return f"OnDevice({self.host!r})"

    def tolist(self):
        return self.cpu().tolist()

    # Inside another function these calls pass no mode.
    def __getitem__(self, index):
        return super().__getitem__(_as_tensors(index))

    def __setitem__(self, index, value):
        value = value if torch.is_tensor(value) else torch.tensor(value, dtype=self.dtype).to(DEVICE)
        super().__setitem__(_as_tensors(index), value)

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})


def _as_tensors(index):
    if isinstance(index, tuple):
        return tuple(map(_as_tensors, index))
    return torch.tensor(index) if isinstance(index, list | range) else index


def _run(operation, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
    own = {id(tensor.host): tensor for tensor in tensors if isinstance(tensor, OnDevice)}
    stays = torch.device(kwargs["device"]).type == DEVICE.type if kwargs.get("device") else bool(own)
    if not (own or stays):
        return operation(*args, **kwargs)
    _refuse(operation, args, kwargs, tensors if own else [])
    on_host, options = tree_map_only(OnDevice, lambda tensor: tensor.host, (args, kwargs))
    result = operation(*on_host, **options | ({"device": "cpu"} if "device" in options else {}))
    if operation.overloadpacket is aten.copy_:
        return args[0]
    changed = own if operation._schema.is_mutable else {}
    return tree_map_only(torch.Tensor, lambda host: _wrapped(host, changed), result) if stays else result


def _wrapped(host, changed):
    if (tensor := changed.get(id(host))) is None:
        return OnDevice(host)
    if (tensor.shape, tensor.stride()) != (host.shape, host.stride()):
        with torch._C._DisableTorchDispatch():
            tensor.data = OnDevice(host)
    return tensor


def _refuse(operation, args, kwargs, tensors):
    kind = operation.overloadpacket
    if kwargs.get("generator") is not None:
        raise RuntimeError(f"{operation} got a CPU's generator.")
    if kind is aten._adaptive_avg_pool2d and any(map(int.__mod__, args[0].shape[-2:], args[1])):
        raise RuntimeError("Adaptive pooling needs sizes that divide the input's.")
    takes_scalars = torch.Tag.pointwise in operation.tags or kind in _INDEXING or "fill" in str(kind)
    for tensor in [] if kind is aten.copy_ else [args[0], *args[2:3]] if kind in _INDEXING else tensors:
        is_scalar = (
            takes_scalars and not tensor.dim() and not (tensor is args[0] and operation._schema.is_mutable)
        )
        if not (isinstance(tensor, OnDevice) or is_scalar):
            raise RuntimeError(f"{operation} got tensors of two devices.")


class _Operations(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})


class _FromPython(TorchFunctionMode):
    """PyTorch makes tensors of Python's values below the reach of `_Operations`."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor and isinstance(args[0], OnDevice):
            return torch.tensor(args[1], dtype=args[0].dtype).to(DEVICE)
        if function in (torch.tensor, torch.as_tensor) and str(kwargs.get("device")).startswith(DEVICE.type):
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        return function(*args, **kwargs)


def pytest_configure():
    torch.autograd.set_multithreading_enabled(False)
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    _FromPython().__enter__()
    _Operations().__enter__()
    torch.mps.is_available = lambda: True
    choice = devices._choice
    devices._choice = lambda name: choice(DEVICE.type if name in ("auto", "spread") else name)
