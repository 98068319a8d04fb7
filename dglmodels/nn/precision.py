"""The type in which products are computed. Weights and losses are always float32."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch


@dataclass
class Precision:
    dtype: torch.dtype

    @contextmanager
    def exact(self) -> Iterator[None]:
        """Compute in float32 and without gradients, as an exported model does."""
        dtype, self.dtype = self.dtype, torch.float32
        try:
            with torch.no_grad():
                yield
        finally:
            self.dtype = dtype
