"""The calls of `torch.cuda` that this project makes, answered by the simulated device."""

import sys
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import torch

from tests.simulated_gpu.device import DEVICE, Gpu, HostValues, Kernels
from tests.simulated_gpu.graphs import Graph


@contextmanager
def simulated_gpu(**faults):
    import dglmodels.kernels.hardware  # noqa: F401

    gpu, stream = Gpu(**faults), SimpleNamespace(wait_stream=lambda other: None)
    with ExitStack() as stack:

        def device(index=None):
            """Only a process that asks for the device pays for the simulation."""
            if not gpu.is_in_use:
                gpu.is_in_use = True
                stack.enter_context(HostValues())
                stack.enter_context(Kernels(gpu))
            return DEVICE

        calls = {
            "init": gpu.start_driver,
            "device_count": lambda: 1,
            "current_device": lambda: 0,
            "device": lambda index: nullcontext(),
            "get_device_properties": lambda index: SimpleNamespace(name="Simulated GPU", total_memory=gpu.memory),
            "is_bf16_supported": lambda including_emulation: True,
            "Stream": lambda index: stream,
            "current_stream": lambda: stream,
            "stream": lambda side: nullcontext(),
            "synchronize": lambda: gpu.wait("synchronize"),
            "CUDAGraph": lambda: Graph(gpu),
            "mem_get_info": lambda: (gpu.memory - gpu.allocated, gpu.memory),
            "memory_reserved": lambda: gpu.allocated,
            "memory_allocated": lambda device=None: gpu.allocated,
            "max_memory_allocated": lambda device=None: gpu.peak,
            "reset_peak_memory_stats": lambda device=None: setattr(gpu, "peak", gpu.allocated),
        }
        stack.enter_context(patch.multiple(torch.cuda, **calls))
        stack.enter_context(patch.object(torch.backends.cuda, "is_built", lambda: True))
        stack.enter_context(patch.object(sys.modules["dglmodels.kernels.hardware"], "gpu_device", device))
        try:
            yield gpu
        finally:
            if capture := sys.modules.get("dglmodels.kernels.capture"):
                capture._side_stream.cache_clear()
