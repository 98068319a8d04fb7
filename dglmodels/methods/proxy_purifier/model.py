"""The proxy and the purifier, as the paper writes them. Training and export use the equal form of `folding.py`."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from dglmodels.kernels.optimizer import PerMember
from dglmodels.methods.proxy_purifier import is_narrow
from dglmodels.methods.proxy_purifier.fast_dropout import FusedDropout
from dglmodels.nn.layers import Linear, layer_sizes
from dglmodels.nn.runtime import Runtime


class ProxyPurifier(nn.Module):
    """From the backbone's embeddings z [M, N, inputs] to p [M, N, d_t], where d_t is the width of the text embeddings.

    A depth counts linear layers, with ReLU between them. A purifier of depth 0 is none.
    """

    def __init__(
        self,
        runtime: Runtime,
        inputs: int,
        text_width: int,
        *,
        proxy_depth: int,
        proxy_width: int,
        purifier_depth: int,
        purifier_width: int,
        purifier_dropout: PerMember | None,
    ) -> None:
        super().__init__()
        self.precision, self.inputs = runtime.precision, inputs
        proxy_sizes = layer_sizes(inputs, proxy_width, text_width, proxy_depth)
        purifier_sizes = layer_sizes(inputs + text_width, purifier_width, text_width, purifier_depth)
        self.proxy = nn.ModuleList(Linear(runtime, *size) for size in proxy_sizes)
        self.purifier = nn.ModuleList(Linear(runtime, *size) for size in purifier_sizes)
        self.scale = runtime.initializer.constant((1, text_width), 1) if purifier_depth else None
        self.drop = FusedDropout(runtime, purifier_dropout or 0.0)

    @property
    def is_linear(self) -> bool:
        return len(self.proxy) == 1 and len(self.purifier) <= 1

    @property
    def has_narrow_branch(self) -> bool:
        """Whether p is a linear map of z and of one narrow hidden layer."""
        if len(self.proxy) > 1 or len(self.purifier) <= 1:
            return False
        last: Any = self.purifier[-1]
        return is_narrow(last.weight.shape[1], self.inputs)

    def forward(self, z: Tensor) -> Tensor:
        p_hat = self.g(z)  # Eq. 2
        if self.scale is None:
            return p_hat
        return p_hat + self.scale * self.h(torch.cat([z, p_hat], 2))  # Eq. 3, with the learnt scale of Appendix C

    def g(self, z: Tensor) -> Tensor:
        """The proxy, g_φ."""
        *hidden, last = self.proxy
        for layer in hidden:
            z = layer(z).relu()
        p_hat: Tensor = last(z)
        return p_hat

    def h(self, joined: Tensor) -> Tensor:
        """The purifier, h_ψ, of [z; p̂]."""
        *hidden, last = self.purifier
        for layer in hidden:
            joined = self.drop(layer(joined).relu())
        correction: Tensor = last(joined)
        return correction
