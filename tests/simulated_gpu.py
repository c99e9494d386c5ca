"""A stand-in for a GPU: tensors stay on the CPU, but claim to be on cuda:0 and follow its rules of placement.

It runs none of CUDA's kernels, and does not see inside a backward pass.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

CPU, GPU = torch.device("cpu"), torch.device("cuda", 0)
CLAIMS = {Tensor.device.__get__: GPU, Tensor.is_cuda.__get__: True, Tensor.is_cpu.__get__: False}
# These take their other tensors from any device, and give a result on the first one's.
ACROSS_DEVICES = {"copy_", "view_as", "reshape_as", "expand_as", "new_tensor", "_has_compatible_shallow_copy_type"}
# If their second argument holds sizes, it must be on the CPU, wherever the others are.
TAKE_SIZES = {"tensor_split", "_pack_padded_sequence", "_pad_packed_sequence", "gru", "lstm"}
PRODUCTS = {"matmul", "__matmul__", "mm", "bmm", "mv", "addmm", "dot"}


class PlacementError(RuntimeError):
    """CUDA would refuse this."""


class SimulatedGPU(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.__name__
        if func in CLAIMS:
            return CLAIMS[func] if on_gpu(args[0]) else func(*args)
        if func is torch.device or func is torch._C._nn._parse_to or func == Tensor.data.__set__:
            return func(*args, **kwargs)
        if name in ("to", "cpu", "cuda", "type_as"):
            return _moved(name, *args, **kwargs)
        if kwargs.get("device") is not None:
            to_gpu = torch.device(kwargs["device"]).type == "cuda"
            _check_generator(to_gpu, kwargs)
            result = func(*args, **kwargs | {"device": CPU})
            return result if on_gpu(result) == to_gpu else _placed(result.clone(), to_gpu)
        tensors = _tensors(*args, *kwargs.values())
        if not any(map(on_gpu, tensors)):
            return func(*args, **kwargs)
        _check(func, tensors, args, kwargs)
        result = func(*args, **kwargs)
        if name.endswith(("_padded_sequence", "_packed_sequence")):  # its sizes stay on the CPU
            _placed(result[0], True)
        elif on_gpu(tensors[0]) or name not in {*ACROSS_DEVICES, "__getitem__"}:
            for tensor in _tensors(result):
                _placed(tensor, True)
        return result


def on_gpu(tensor):
    return getattr(_memory(tensor), "on_gpu", False)


def _placed(tensor, to_gpu):
    _memory(tensor).on_gpu = to_gpu
    return tensor


def _memory(tensor):
    """What carries the mark, so that views and parameters share it."""
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def _tensors(*values):
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += _tensors(*value)
    return found


def _moved(name, tensor, *args, copy=False, **kwargs):
    if name in ("cpu", "cuda"):
        device, dtype = torch.device(name), None
    elif args and isinstance(args[0], Tensor):
        device, dtype = GPU if on_gpu(args[0]) else CPU, args[0].dtype
    else:
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
    to_gpu = on_gpu(tensor) if device is None else device.type == "cuda"
    return _placed(tensor.to(dtype or tensor.dtype, copy=copy or to_gpu != on_gpu(tensor)), to_gpu)


def _check(func, tensors, args, kwargs):
    """For a call with at least one tensor on the GPU."""
    name = func.__name__
    if name in ("numpy", "__array__") or "mkldnn" in str(func):
        raise PlacementError(f"{name} takes no tensor on the GPU")
    if name in PRODUCTS and not tensors[0].is_floating_point():
        raise PlacementError(f"{name} takes no integers on the GPU")
    _check_generator(True, kwargs)
    if name in ACROSS_DEVICES:
        return
    if name in TAKE_SIZES and isinstance(args[1], Tensor) and not args[1].is_floating_point():
        if on_gpu(args[1]):
            raise PlacementError(f"{name} needs its sizes on the CPU")
        tensors = _tensors(args[0], *args[2:])
    if name in ("__getitem__", "__setitem__"):
        indexes = [index for index in _tensors(args[1]) if index.dim()]
        if not on_gpu(args[0]) and any(map(on_gpu, indexes)):
            raise PlacementError("a tensor on the CPU has an index on the GPU")
        if name == "__getitem__" or not indexes:  # a slice is copied into, from any device
            return
        tensors = _tensors(args[0], args[2])
    if name in ("index_put", "index_put_"):
        tensors = _tensors(args[0], args[2], () if on_gpu(args[0]) else args[1])
    # A single number may stay on the CPU, unless it is written to or joined.
    in_place = name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))
    strict = tensors if name in ("cat", "stack") else tensors[:1] if in_place else []
    if not all(map(on_gpu, [*strict, *(tensor for tensor in tensors if tensor.dim())])):
        raise PlacementError(f"{name} got tensors on two devices")


def _check_generator(to_gpu, kwargs):
    if to_gpu and kwargs.get("generator") is not None:
        raise PlacementError("a generator on the CPU cannot draw on the GPU")
