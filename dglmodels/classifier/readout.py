"""What follows a backbone in a stored model, with every chain of linear maps folded into one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from dglmodels.kernels.dense import matmul
from dglmodels.nn.layers import Dropout, add_linear_, affine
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


@dataclass(frozen=True)
class Readout:
    """skip(u) + branch(u), from the backbone's z [M, N, F]. Without a stem u = z, and with one u = [z; stem(z)].

    The stem and the branch are ReLU perceptrons. A plain classifier has only `skip`; a folded Proxy-Purifier has more.
    """

    skip: Affine
    stem: Sequence[Affine] = ()
    branch: Sequence[Affine] = ()

    def __call__(self, z: Tensor, dtype: torch.dtype = torch.float32, drop: Dropout | None = None) -> Tensor:
        u, h = self._hidden(z, dtype, drop)
        if not self.branch:
            return self.skip(u, dtype)
        last = self.branch[-1]
        return add_linear_(affine(u, self.skip.weight, self.skip.bias + last.bias, dtype), h, last.weight)

    def in_pieces(self, z: Tensor) -> Tensor:
        """In float32, without holding the hidden layers of all nodes at once."""
        return torch.cat([self(piece) for piece in z.split(8192, 1)], 1)

    def last_inputs(self, z: Tensor) -> Tensor:
        """What `last_layer` maps to the outputs."""
        u, h = self._hidden(z, torch.float32, None)
        return torch.cat([u, h], 2) if self.branch else u

    def last_layer(self) -> Readout:
        """The skip and the branch's last layer, as one linear map of `last_inputs`."""
        layers = [self.skip, *self.branch[-1:]]
        bias = torch.stack([layer.bias for layer in layers]).sum(0)
        return Readout(Affine(torch.cat([layer.weight for layer in layers], 1), bias))

    def _hidden(self, z: Tensor, dtype: torch.dtype, drop: Dropout | None) -> tuple[Tensor, Tensor]:
        """u, and the input of the branch's last layer."""
        u = h = z.to(dtype)
        for layer in self.stem:
            h = layer(h, dtype).relu_()
        if self.stem:
            u = h = torch.cat([u, h], 2)
        for layer in self.branch[:-1]:
            h = drop.hidden_layer(h, layer.weight, layer.bias) if drop else layer(h, dtype).relu_()
        return u, h

    def then(self, head: Affine) -> Readout:
        """This readout followed by a linear map."""
        skip = Affine(matmul(self.skip.weight, head.weight), matmul(self.skip.bias, head.weight, head.bias))
        ends = [Affine(matmul(end.weight, head.weight), matmul(end.bias, head.weight)) for end in self.branch[-1:]]
        return replace(self, skip=skip, branch=[*self.branch[:-1], *ends])

    def plus(self, weight: Tensor) -> Readout:
        """This readout plus z times `weight`."""
        padded = torch.nn.functional.pad(weight, (0, 0, 0, self.skip.weight.shape[1] - weight.shape[1]))
        return replace(self, skip=Affine(self.skip.weight + padded, self.skip.bias))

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
