"""What a device can do."""

from __future__ import annotations

import ctypes
import sys
from pathlib import Path
from typing import Any

import torch


def gpu_device(index: int | None = None) -> torch.device:
    """By default the current one."""
    return torch.device("cuda", torch.cuda.current_device() if index is None else index)


def gpu_problem(index: int | None = None) -> str | None:
    """Why torch cannot train on a GPU. It may list one that its build or the driver cannot serve."""
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is a build without CUDA"
    try:
        torch.cuda.init()
        torch.ones(2, device=gpu_device(index)).sum().item()
    except Exception as error:
        return f"torch {torch.__version__} says: " + str(error).strip().partition("\n")[0].rstrip(".")
    return None


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 products run in hardware. Emulated, they are slower than float32."""
    if device.type == "cpu":
        return bool(torch.cpu._is_avx512_bf16_supported())
    return device.type != "mps" and bool(torch.cuda.is_bf16_supported(including_emulation=False))


def is_intel_processor() -> bool:
    listing = Path("/proc/cpuinfo")
    return listing.exists() and "GenuineIntel" in listing.read_text()


def forbid_tf32() -> None:
    """NVIDIA's containers, and many scripts, let float32 products round their factors to 10 bits."""
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False


def keep_freed_memory() -> None:
    """Let glibc reuse the memory of large tensors. By default it maps each anew, and pays a fault for every page."""
    if mallopt := _libc("mallopt"):
        mallopt(-3, 1 << 25)  # M_MMAP_THRESHOLD, at its maximum
        mallopt(-1, 1 << 29)  # M_TRIM_THRESHOLD


def release_freed_memory() -> None:
    if trim := _libc("malloc_trim"):
        trim(0)


def _libc(name: str) -> Any:
    return getattr(ctypes.CDLL(None), name, None) if sys.platform == "linux" else None
