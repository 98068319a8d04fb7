"""What follows a backbone in a stored model, with every chain of linear maps folded into one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from dglmodels.nn.layers import add_linear_, affine
from dglmodels.nn.weights import Weights


@dataclass(frozen=True)
class Affine:
    weight: Tensor  # [M, in, out]
    bias: Tensor  # [M, 1, out]

    @staticmethod
    def of(layer: Any) -> Affine:
        return Affine(layer.weight, layer.bias)

    def __call__(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        return affine(x, self.weight, self.bias, dtype)


HiddenLayer = Callable[[Affine, Tensor], Tensor]
"""Applies a hidden layer of the branch, with its ReLU and dropout."""


@dataclass(frozen=True)
class Readout:
    """skip(u) + branch(u), from the backbone's z [M, N, F]. Without a stem u = z, and with one u = [z; stem(z)].

    The stem and the branch are ReLU perceptrons. A plain classifier has only `skip`; a folded Proxy-Purifier has more.
    """

    skip: Affine
    stem: Sequence[Affine] = ()
    branch: Sequence[Affine] = ()

    def __call__(
        self, z: Tensor, dtype: torch.dtype = torch.float32, hidden_layer: HiddenLayer | None = None
    ) -> Tensor:
        u, h = self.last_inputs(z, dtype, hidden_layer)
        if not self.branch:
            return self.skip(u, dtype)
        last = self.branch[-1]
        return add_linear_(affine(u, self.skip.weight, self.skip.bias + last.bias, dtype), h, last.weight)

    def in_pieces(self, z: Tensor) -> Tensor:
        """In float32, without holding the hidden layers of all nodes at once."""
        return torch.cat([self(piece) for piece in z.split(8192, 1)], 1)

    def last_inputs(
        self, z: Tensor, dtype: torch.dtype, hidden_layer: HiddenLayer | None = None
    ) -> tuple[Tensor, Tensor]:
        """Those of the skip, u, and of the branch's last layer."""
        u = h = z.to(dtype)
        for layer in self.stem:
            h = layer(h, dtype).relu_()
        if self.stem:
            u = h = torch.cat([u, h], 2)
        for layer in self.branch[:-1]:
            h = hidden_layer(layer, h) if hidden_layer else layer(h, dtype).relu_()
        return u, h

    def weights(self, member: int) -> dict[str, Tensor]:
        parts = {"skip": [self.skip], "stem": self.stem, "branch": self.branch}
        return {
            f"{part}.{index}.{name}": getattr(layer, name)[member : member + 1].detach()
            for part, layers in parts.items()
            for index, layer in enumerate(layers)
            for name in ("weight", "bias")
        }

    @staticmethod
    def from_weights(weights: Weights) -> Readout:
        def layers(part: str) -> list[Affine]:
            count = sum(name.startswith(part) for name in weights) // 2
            return [Affine(weights[f"{part}.{i}.weight"], weights[f"{part}.{i}.bias"]) for i in range(count)]

        return Readout(layers("skip")[0], layers("stem"), layers("branch"))
