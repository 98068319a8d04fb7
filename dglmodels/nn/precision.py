"""The type in which products are computed. Weights and losses are always float32."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch


@dataclass
class Precision:
    dtype: torch.dtype
    is_exact: bool = False

    @contextmanager
    def exact(self) -> Iterator[None]:
        """Compute in float32 and without gradients, as an exported model does."""
        before = self.dtype, self.is_exact
        self.dtype, self.is_exact = torch.float32, True
        try:
            with torch.no_grad():
                yield
        finally:
            self.dtype, self.is_exact = before
