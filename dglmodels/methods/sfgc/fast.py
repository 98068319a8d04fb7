"""`trajectory_loss` without a step that touches the features' width.

Every gradient of the first layer is X'ᵀ times something, so that layer is always W_t + X'ᵀB, with B [N', width]. Its
outputs are X'W_t + GB, with the Gram matrix G = X'X'ᵀ. Here X' has a column of ones, for the bias.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from dglmodels.kernels.dense import matmul
from dglmodels.methods.sfgc.model import Trajectories, with_ones

_relu_gradient = torch.ops.aten.threshold_backward


def unrolled_loss(x: Tensor, one_hot: Tensor, rate: Tensor, steps: int, expert: Trajectories) -> Tensor:
    x = with_ones(x)
    gram = matmul(x, x.mT)
    b, second = _Student.apply(
        matmul(x, expert.first_start), gram, rate / x.shape[1], expert.second_start, one_hot, steps
    )
    # |X'ᵀB - Δ|² = <B, GB - 2X'Δ> + |Δ|²
    first_miss = (b * (matmul(gram, b) - 2 * matmul(x, expert.first_move))).sum((1, 2))
    first_miss = first_miss + expert.first_move.square().sum((1, 2))
    second_miss = (second - expert.second_start - expert.second_move).square().sum((1, 2))
    loss: Tensor = (first_miss + second_miss) / expert.squared_length()
    return loss


class _Student(torch.autograd.Function):
    """From the first layer's outputs Z and the second layer V, c to B and the second layer after the steps.

    With H = ReLU(Z), P = softmax(HV + c), E = r (P - Y) and D = EVᵀ where Z > 0, a step is
    Z -= GD, B -= D, V -= HᵀE and c -= ΣE.

    The gradient is written out, since autograd's calls would take most of the time.
    """

    @staticmethod
    def forward(
        ctx: Any, z: Tensor, gram: Tensor, rate: Tensor, second: Tensor, one_hot: Tensor, steps: int
    ) -> tuple[Tensor, Tensor]:
        z, b = z.clone(), torch.zeros_like(z)
        v, c = second[:, :-1].mT.contiguous(), second[:, -1:]  # Vᵀ, whose long rows suit the products
        ctx.steps, ctx.fixed = [], (gram, rate, one_hot)
        for _ in range(steps):
            h = z.relu()
            p = torch.baddbmm(c, h, v.mT).softmax(2)
            e = (p - one_hot).mul_(rate)
            d = _relu_gradient(torch.bmm(e, v), h, 0)
            ctx.steps.append((h, p, e, d, v))
            z -= matmul(gram, d)
            b -= d
            v, c = torch.baddbmm(v, e.mT, h, alpha=-1), c - e.sum(1, keepdim=True)
        return b, torch.cat([v.mT, c], 1)

    @staticmethod
    def backward(ctx: Any, by_b: Tensor, by_second: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None, None]:
        gram, rate, one_hot = ctx.fixed
        by_v, by_c = by_second[:, :-1].mT.contiguous(), by_second[:, -1:]
        by_z, by_gram, by_errors = torch.zeros_like(by_b), torch.zeros_like(gram), torch.zeros_like(one_hot)
        while ctx.steps:
            h, p, e, d, v = ctx.steps.pop()
            by_gram -= matmul(by_z, d.mT)
            against_d = _relu_gradient(matmul(gram, by_z).add_(by_b), h, 0)  # minus the gradient by EVᵀ
            against_e = torch.baddbmm(by_c, h, by_v.mT).baddbmm_(against_d, v.mT)
            by_errors.addcmul_(against_e, p - one_hot, value=-1)
            weighted = against_e.mul_(p).mul_(rate)
            by_logits = (p * weighted.sum(2, keepdim=True)).sub_(weighted)
            by_z += _relu_gradient(torch.bmm(by_logits, v).baddbmm_(e, by_v, alpha=-1), h, 0)
            by_v = torch.baddbmm(by_v, by_logits.mT, h).baddbmm_(e.mT, against_d, alpha=-1)
            by_c = by_c + by_logits.sum(1, keepdim=True)
        return by_z, by_gram, by_errors.sum((1, 2), keepdim=True), None, None, None
