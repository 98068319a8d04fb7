"""The simulated device's tensors, kernels and memory."""

import os
import weakref
from dataclasses import dataclass, field

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

DEVICE = torch.device("meta")
aten = torch.ops.aten

COPIES = {aten.copy_, aten._to_copy}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
PRODUCTS = {aten.mm, aten.addmm, aten.bmm, aten.baddbmm, aten.baddbmm_}
# CUDA's versions of these wait for the device, to learn a size or to check an error.
WAITING = (
    *("_local_scalar", "nonzero", "unique", "masked_select", "linalg_eig", "linalg_qr", "linalg_inv", "cholesky"),
    *("repeat_interleave", "bincount", "isin", "equal", "index_put", "_embedding_bag_backward", "median"),
)


@dataclass
class Gpu:
    memory: int = 80 << 30
    driver_error: str | None = None
    capture_error: str | None = None
    """`refused` fails cleanly, `invalidated` spoils the device, and `frozen` replays without the optimiser's steps."""
    broken_gpu: str | None = None
    """If given, the driver fails only for the worker with this CUDA_VISIBLE_DEVICES."""

    allocated: int = 0
    peak: int = 0
    is_in_use: bool = False
    is_spoiled: bool = False
    capturing: object = None
    graphs: list = field(default_factory=list)
    """The kernels of each capture."""
    slow_products: set = field(default_factory=set)
    blocks: weakref.WeakValueDictionary = field(default_factory=weakref.WeakValueDictionary)

    def start_driver(self):
        if self.driver_error and self.broken_gpu in (None, os.environ.get("CUDA_VISIBLE_DEVICES")):
            raise RuntimeError(self.driver_error)

    def wait(self, what):
        if self.capturing:
            self.capturing.is_invalidated = True
            raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing: {what}")

    def block_of(self, values):
        storage = values.untyped_storage()
        block = self.blocks.get(storage._cdata)
        if block is None:
            block = self.blocks[storage._cdata] = Block(self, storage.nbytes())
        return block

    def run(self, op, args, kwargs):
        tensors = tensors_in(args, kwargs)
        own = [tensor for tensor in tensors if isinstance(tensor, OnDevice)]
        if not own and kwargs.get("device") != DEVICE:
            return op(*args, **kwargs)
        stays = kwargs.get("device") in (None, DEVICE)
        self.check(op, args, kwargs, [tensor for tensor in tensors if not isinstance(tensor, OnDevice)], stays)
        values, options = tree_map(unwrapped, (args, kwargs))
        if "device" in options:
            options["device"] = torch.device("cpu")
        if op.overloadpacket in PRODUCTS:
            values = self.factors(op, values)
        with torch.no_grad():
            result = self.capturing.add(op, values, options) if self.capturing else launch(op, values, options)
        assert torch.Tag.inplace_view not in op.tags or result.shape == args[0].shape, f"{op} is not simulated"
        written = {id(unwrapped(tensor)): tensor for tensor in tensors} if op._schema.is_mutable else {}

        def wrapped(output):
            if id(output) in written:
                return written[id(output)]
            return OnDevice(output, self) if stays and isinstance(output, torch.Tensor) else output

        return tree_map(wrapped, result)

    def check(self, op, args, kwargs, on_host, stays):
        if self.is_spoiled:
            raise RuntimeError("CUDA error: operation failed due to a previous error")
        is_copy = op.overloadpacket in COPIES
        is_index = op.overloadpacket in INDEXING and isinstance(args[0], OnDevice)
        operands = [tensor for tensor in on_host if not (is_index and any(tensor is index for index in args[1]))]
        if not is_copy and any(tensor.ndim for tensor in operands):
            raise RuntimeError(f"Expected all tensors to be on the same device: {op}")
        if kwargs.get("generator") is not None:
            raise RuntimeError(f"Expected a 'cuda' device type for generator: {op}")
        if not stays or (is_copy and on_host) or any(tensor.ndim for tensor in on_host):
            self.wait(f"{op} between the host and the device")
        if any(word in str(op) for word in WAITING):
            self.wait(op)
        if op is aten.bmm.default and args[0].shape[2] == 1:
            raise RuntimeError("Failed to find C compiler. Please specify via CC environment variable.")
        if op is aten._fused_adam_.default:
            for group in zip(*args[:4]):
                assert len({(tensor.dtype, tensor.shape, tensor.is_contiguous()) for tensor in group}) == 1

    def factors(self, op, values):
        """Notes widths that take slow kernels, and rounds as TF32 does where that is allowed."""
        *others, a, b = values
        strides = [max(factor.stride()[-2:]) for factor in (a, b) if 1 not in factor.shape[-2:]]
        if a.dtype == torch.bfloat16 and any(width % 8 for width in (*strides, b.shape[-1])):
            self.slow_products.add((tuple(a.shape), tuple(b.shape)))
        if a.dtype == torch.float32 and torch.backends.cuda.matmul.allow_tf32:
            a, b = ((factor.view(torch.int32) + 0x1000 & ~0x1FFF).view(torch.float32) for factor in (a, b))
        return (*others, a, b)


class Block:
    """Memory, counted for as long as a tensor on the device refers to it."""

    def __init__(self, gpu, size):
        self.gpu, self.size = gpu, 0
        if gpu.allocated + size > gpu.memory:
            raise torch.OutOfMemoryError(f"CUDA out of memory. Tried to allocate {size} bytes")
        self.size = size
        gpu.allocated += size
        gpu.peak = max(gpu.peak, gpu.allocated)

    def __del__(self):
        self.gpu.allocated -= self.size


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, numbers, gpu):
        layout = {"strides": numbers.stride(), "storage_offset": numbers.storage_offset(), "dtype": numbers.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, numbers.shape, device=DEVICE, **layout)
        tensor.numbers, tensor.block = numbers, gpu.block_of(numbers)
        return tensor

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        first = next(tensor for tensor in tensors_in(args, kwargs) if isinstance(tensor, OnDevice))
        return first.block.gpu.run(op, args, kwargs or {})

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"OnDevice({self.numbers})"


def launch(op, values, options):
    """bfloat16 products are summed in float32, as on a GPU. Many processors take 40 times as long over their own."""
    if op.overloadpacket not in PRODUCTS or values[0].dtype != torch.bfloat16:
        return op(*values, **options)
    result = op(*(value.float() for value in values), **options)
    return values[0].copy_(result) if op._schema.is_mutable else result.bfloat16()


def unwrapped(value):
    return value.numbers if isinstance(value, OnDevice) else value


def tensors_in(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


class Kernels(TorchDispatchMode):
    """Also catches the kernels that make a tensor on the device from none."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return self.gpu.run(op, args, kwargs or {})


class HostValues(TorchFunctionMode):
    """torch puts Python's and NumPy's values on a device without dispatching, which on `meta` would lose them."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        is_from_host = function in (torch.tensor, torch.as_tensor) and not (args and isinstance(args[0], OnDevice))
        if is_from_host and str(kwargs.get("device")) == str(DEVICE):
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and isinstance(args[0], OnDevice):
            tensor, index, *values = args
            parts = index if isinstance(index, tuple) else (index,)
            parts = tuple(torch.as_tensor(part) if isinstance(part, np.ndarray | list) else part for part in parts)
            values = [value if isinstance(value, torch.Tensor) else tensor.new_full((), value) for value in values]
            return function(tensor, parts, *values)
        return function(*args, **kwargs)
