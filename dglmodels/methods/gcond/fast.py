"""Faster forms of the edge model and of the class gradients."""

from __future__ import annotations

from math import ceil

import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.kernels.dense import matmul
from dglmodels.methods.gcond.model import BATCH_NORM_EPSILON, EdgeModel, as_adjacency
from dglmodels.nn.layers import affine


def synthetic_adjacency(model: EdgeModel, x: Tensor) -> Tensor:
    """Equals `model(x)`."""
    return as_adjacency(model.last(model.second_layer(first_layer_by_node(model, x))))


def first_layer_by_node(model: EdgeModel, x: Tensor) -> Tensor:
    """Equals `model.first_layer(x)`, applied to the N' nodes and not to their N'² pairs.

    Over all pairs, the mean and the variance of a_i + b_j are the sums of those of a and of b.
    """
    dtype = model.precision.dtype
    ends = affine(x, model.first, None, dtype).float()
    left, right = (ends - ends.mean(1, keepdim=True)).chunk(2, 2)
    variance = (left.square() + right.square()).mean(1, keepdim=True)
    scale = model.gains[:, 0] * variance.add(BATCH_NORM_EPSILON).rsqrt()
    left, right = (left * scale + model.shifts[:, 0]).to(dtype), (right * scale).to(dtype)
    return (left[:, :, None] + right[:, None]).relu_().flatten(1, 2)


class ClassBlocks:
    """Nodes with labels y [M, n], in equal blocks of one class each, so that all class gradients are one product.

    A large class takes several blocks, so that padding at most doubles the nodes however uneven the classes are.
    """

    def __init__(self, y: Tensor, classes: int) -> None:
        self.counts = F.one_hot(y, classes).sum(1)  # [M, C]
        size = ceil(y.shape[1] / classes)
        blocks = (self.counts + size - 1) // size
        number = torch.arange(int(blocks.sum(1).max()), device=y.device).repeat(len(y), 1)
        block_class = torch.searchsorted(blocks.cumsum(1), number, right=True).clamp(max=classes - 1)  # [M, blocks]

        def of_earlier_classes(amounts: Tensor) -> Tensor:
            return (amounts.cumsum(1) - amounts).gather(1, block_class)[:, :, None]

        rank_in_class = (number[:, :, None] - of_earlier_classes(blocks)) * size + torch.arange(size, device=y.device)
        places = (of_earlier_classes(self.counts) + rank_in_class).clamp(max=y.shape[1] - 1)
        counts = self.counts.gather(1, block_class)[:, :, None]
        self._rows = y.argsort(dim=1, stable=True).gather(1, places.flatten(1))
        self._weights = ((rank_in_class < counts) / counts.clamp(min=1))[..., None]  # 0 for padding
        self._truth = F.one_hot(block_class, classes).float()

    def arrange(self, h: Tensor) -> Tensor:
        """The rows of h [M, n, d] in the order of the blocks."""
        return h.gather(1, self._rows[:, :, None].expand(-1, -1, h.shape[2]))

    def gradients(self, arranged: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """For each class c, the gradient by W of the mean cross-entropy of h Wᵀ + b on its nodes: [M C, C, d].

        That is the mean over those nodes of (softmax(h Wᵀ + b) - onehot(c))ᵀ h.
        """
        logits = matmul(arranged, weight.mT, bias).unflatten(1, self._weights.shape[1:3])
        errors = ((logits.softmax(3) - self._truth[:, :, None]) * self._weights).flatten(0, 1)
        by_block = matmul(errors.mT, arranged.reshape(*errors.shape[:2], -1))
        return matmul(self._truth.mT, by_block.view(*self._truth.shape[:2], -1)).view(-1, *weight.shape[1:])
