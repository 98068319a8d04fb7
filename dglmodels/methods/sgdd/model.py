"""SGDD's edge model and loss terms, as written. The form that trains is in `stages.py`."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from dglmodels.methods.gcond.model import EdgeModel, as_adjacency
from dglmodels.nn.graph import normalize_dense
from dglmodels.nn.runtime import Runtime

_SMALL_SINGULAR_VALUE = 0.009
_ROUNDING = 1e-10
_LEAST_EIGENVALUE = 2e-20


class TwoEdgeModels(nn.Module):
    """One perceptron reads the features of each pair of nodes, and one their positions, which the first gates."""

    def __init__(self, runtime: Runtime, inputs: int, size: int) -> None:
        super().__init__()
        self.of_features, self.of_positions = EdgeModel(runtime, inputs), EdgeModel(runtime, 1)
        self.positions = torch.linspace(-1, 1, size, device=runtime.members.device)[None, :, None]

    def forward(self, x: Tensor) -> Tensor:
        return self.after_first_layers(self.of_features.first_layer(x), self.of_positions.first_layer(self.positions))

    def after_first_layers(self, by_features: Tensor, by_positions: Tensor) -> Tensor:
        """A' [M, N', N'] from the first hidden layers, [M, N'², WIDTH]."""
        by_positions = self.of_positions.second_layer(by_positions * by_features)
        by_features = self.of_features.second_layer(by_features)
        return as_adjacency(
            (self.of_features.last(by_features) + self.of_positions.last(by_positions * by_features)) / 2
        )


def inverse_power(matrix: Tensor, power: float) -> Tensor:
    """U Σ^-power Vᵀ of symmetric matrices [M, n, n], without the smallest singular value if that is small."""
    values, vectors = torch.linalg.eigh(matrix.double())
    singular = values.abs()
    least = singular.amin(1, keepdim=True)
    is_kept = ((singular > least) | (least >= _SMALL_SINGULAR_VALUE)) & (singular > _ROUNDING)
    inverted = torch.where(is_kept, values.sign() * singular.clamp(min=_ROUNDING) ** -power, 0)
    result: Tensor = (vectors * inverted[:, None]) @ vectors.mT
    return result


def transport_distance(adjacency: Tensor, real_inverse: Tensor, plan: Tensor) -> Tensor:
    """|N' tr(M) - 2 Σ √eig(M^½ PᵀRP M^½)|, [M]. M inverts A', R [M, s, s] the real adjacency, and P is [M, s, N']."""
    carried = plan.double() @ inverse_power(adjacency, 0.5)
    eigenvalues = torch.linalg.eigvalsh(carried.mT @ real_inverse @ carried).clamp(min=_LEAST_EIGENVALUE)
    trace = inverse_power(adjacency, 1).diagonal(dim1=1, dim2=2).sum(1)
    distance: Tensor = (adjacency.shape[1] * trace - 2 * eigenvalues.sqrt().sum(1)).abs().float()
    return distance


def label_roughness(adjacency: Tensor, y: Tensor) -> Tensor:
    """tr(Y'ᵀ L' Y'), [M], where L' is the normalised Laplacian and Y' the one-hot form of y [M, N']."""
    share_a_class = y[:, :, None] == y[:, None]
    return y.shape[1] - (normalize_dense(adjacency) * share_a_class).sum((1, 2))
