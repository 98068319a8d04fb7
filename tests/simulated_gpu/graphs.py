"""A CUDA graph's semantics: the same kernels on the same memory, with no Python, and nothing done by capturing."""

from dataclasses import dataclass

import torch
from torch.utils._python_dispatch import _disable_current_modes

from tests.simulated_gpu.device import launch, tensors_in

ALLOCATIONS = ("empty", "new_empty", "empty_like", "new_empty_strided", "empty_strided", "_unsafe_view")


@dataclass(frozen=True)
class Kernel:
    name: str
    traffic: int
    """Bytes read and written."""


class Graph:
    def __init__(self, gpu):
        self.gpu, self.is_invalidated = gpu, False
        self.calls, self.overwritten = [], []

    def capture_begin(self):
        self.gpu.capturing = self

    def add(self, op, values, options):
        if self.gpu.capture_error == "refused":
            raise RuntimeError("this kernel cannot be captured")
        if self.gpu.capture_error == "invalidated":
            self.gpu.wait(op)
        given = dict(zip((argument.name for argument in op._schema.arguments), values)) | options
        for argument in op._schema.arguments:
            # Batch norm's schema does not declare that it writes its running averages.
            if (argument.alias_info and argument.alias_info.is_write) or argument.name.startswith("running_"):
                self.overwritten += [(tensor, tensor.clone()) for tensor in tensors_in(given.get(argument.name))]
        result = launch(op, values, options)
        is_launch = not (op.is_view or torch.Tag.inplace_view in op.tags or name_of(op) in ALLOCATIONS)
        if is_launch and not (self.gpu.capture_error == "frozen" and name_of(op) == "_fused_adam_"):
            self.calls.append((op, values, options, result))
        return result

    def capture_end(self):
        self.gpu.capturing = None
        while self.overwritten:
            tensor, value = self.overwritten.pop()
            tensor.copy_(value)
        if self.is_invalidated:
            self.gpu.is_spoiled = True
            raise RuntimeError("CUDA error: operation failed due to a previous error during capture")
        self.gpu.graphs.append([Kernel(name_of(call[0]), traffic(*call)) for call in self.calls])

    def replay(self):
        with torch.no_grad(), torch._C.DisableTorchFunction(), _disable_current_modes():
            for op, values, options, captured in self.calls:
                result = launch(op, values, options)
                if not op._schema.is_mutable:
                    for old, new in zip(tensors_in(captured), tensors_in(result)):
                        old.copy_(new)


def name_of(op):
    return op.overloadpacket.__name__


def traffic(op, values, options, result):
    name = name_of(op)
    if name == "_fused_adam_":  # it reads the weights, gradients and two moments, and writes all but the gradients
        return 7 * size(values[0])
    if name in ("index_select", "gather"):
        return 2 * size(result)
    if name.endswith("_like") or name.startswith("new_") or name in ("zero_", "fill_"):
        return size(result)
    if name == "baddbmm":  # the bias is first copied to the result
        return size(values) + 3 * size(result)
    return size(values[1:] if name == "copy_" else values) + size(result)


def size(tree):
    """What is broadcast counts once."""
    counts = [[n for n, stride in zip(tensor.shape, tensor.stride()) if stride] for tensor in tensors_in(tree)]
    return sum(tensor.element_size() * torch.Size(count).numel() for tensor, count in zip(tensors_in(tree), counts))
