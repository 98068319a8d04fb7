"""The proxy (Eq. 2) and the purifier (Eq. 3 and Appendix C)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from dglmodels.core.dense import matmul
from dglmodels.core.layers import Dropout, Linear, affine
from dglmodels.core.members import Members
from dglmodels.readout import Affine, Readout


@dataclass(frozen=True, kw_only=True)
class ModuleConfig:
    proxy_depth: int = 1
    proxy_width: int = 2048
    purifier_depth: int = 2
    purifier_width: int = 512
    purifier_dropout: float = 0.1


class ProxyPurifier(nn.Module):
    """p̂ = proxy(z) and p = p̂ + scale * purifier([z; p̂]), from z [M, N, inputs] to p [M, N, outputs]."""

    def __init__(self, members: Members, configs: Sequence[ModuleConfig], inputs: int, outputs: int) -> None:
        super().__init__()
        config = configs[0]
        self.members, self.inputs = members, inputs
        self.proxy = _perceptron(members, inputs, config.proxy_width, outputs, config.proxy_depth)
        self.purifier = _perceptron(members, inputs + outputs, config.purifier_width, outputs, config.purifier_depth)
        self.scale = members.constant((1, outputs), 1) if config.purifier_depth else None
        self.drop = Dropout(members, [config.purifier_dropout for config in configs])
        self.is_linear = config.proxy_depth == 1 and config.purifier_depth <= 1

    def forward(self, z: Tensor) -> Tensor:
        return self.folded()(z, self.members.dtype, self.drop)

    def folded(self) -> Readout:
        """The same function with p̂ substituted into the purifier's first layer, which halves that layer's work."""
        *stem, last = _maps(self.proxy)
        # After a deep proxy's hidden layers g, the readout's maps read [z; g]; p̂ reads only g.
        coarse = Affine(nn.functional.pad(last.weight, (0, 0, self.inputs, 0)), last.bias) if stem else last
        if self.scale is None:
            return Readout(coarse, stem)
        first, *rest = _maps(self.purifier)
        from_z, from_coarse = first.weight.split([self.inputs, last.weight.shape[2]], 1)
        dtype = self.members.dtype if rest else torch.float32
        through = affine(last.weight, from_coarse, None, dtype)
        weight = torch.cat([from_z, through], 1) if stem else from_z + through
        *hidden, final = Affine(weight, matmul(last.bias, from_coarse, first.bias)), *rest
        final = Affine(final.weight * self.scale, final.bias * self.scale)
        if hidden:
            return Readout(coarse, stem, [*hidden, final])
        return Readout(Affine(coarse.weight + final.weight, coarse.bias + final.bias), stem)


def _perceptron(members: Members, inputs: int, width: int, outputs: int, depth: int) -> nn.ModuleList:
    sizes = [inputs, *[width] * (depth - 1), outputs] if depth else []
    return nn.ModuleList(Linear(members, *shape) for shape in pairwise(sizes))


def _maps(layers: nn.ModuleList) -> list[Affine]:
    return [Affine.of(layer) for layer in layers]
