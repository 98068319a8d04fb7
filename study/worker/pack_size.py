"""How many tasks train as one model."""

from __future__ import annotations

import math

import torch

from study.options import WorkerOptions

_SHARE_OF_FREE_MEMORY = 0.7


class PackSizer:
    def __init__(self, options: WorkerOptions) -> None:
        self._options = options
        self._limits: dict[str, int] = {}
        """By pack key, where a larger pack ran out of memory."""

    def size(self, pack_key: str, waiting: int, member_bytes: float, device: torch.device) -> int:
        """The next pack's. The waiting tasks are dealt evenly to as few packs as fit."""
        if device.type == "cpu":
            # On a CPU a pack saves little, and a model alone repeats to the last bit.
            most = self._options.pack or 1
        else:
            fitting = int(_SHARE_OF_FREE_MEMORY * self._free_gpu_bytes() / max(member_bytes, 1))
            most = min(max(fitting, 1), self._options.pack or waiting)
        packs = math.ceil(waiting / min(most, self._limits.get(pack_key, most)))
        return math.ceil(waiting / packs)

    def did_not_fit(self, pack_key: str, size: int) -> None:
        self._limits[pack_key] = math.ceil(size / 2)

    def _free_gpu_bytes(self) -> float:
        free, total = torch.cuda.mem_get_info()
        ours = min(free + torch.cuda.memory_reserved(), self._options.gpu_share * total)
        return ours - torch.cuda.memory_allocated()
