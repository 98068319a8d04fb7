"""Fuzzy c-means, for all restarts at once."""

from __future__ import annotations

import torch
from torch import Tensor

TOLERANCE = 1e-8
_TINY = 1e-300


def fuzzy_centres(points: Tensor, draws: Tensor, fuzziness: float, steps: int) -> Tensor:
    """The centres [k, d] of points [n, d], from the restart with the lowest objective and the evenest clusters.

    `draws` [restarts, k, n] are the first memberships, before each point's are scaled to sum to 1.
    """
    distances_to = _SquaredDistances(points)
    memberships = draws / draws.sum(1, keepdim=True)
    moving = torch.arange(len(draws), device=draws.device)
    for _ in range(steps):
        before = memberships[moving]
        distances = distances_to(_mixtures(before, fuzziness))
        after = (distances.log() / (1 - fuzziness)).softmax(1)  # in proportion to distance^(-2 / (m - 1))
        memberships[moving] = after
        moving = moving[(after - before).norm(dim=(1, 2)) >= TOLERANCE]
        if not len(moving):
            break
    mixtures = _mixtures(memberships, fuzziness)
    objectives = (memberships**fuzziness * distances_to(mixtures)).sum((1, 2))
    unevenness = (memberships.sum(2) - len(points) / draws.shape[1]).square().sum(1)
    return mixtures[(objectives + unevenness).argmin()] @ points


def _mixtures(memberships: Tensor, fuzziness: float) -> Tensor:
    """Each centre as a mixture of the points."""
    return (fuzziness * memberships.clamp(min=_TINY).log()).softmax(2)


class _SquaredDistances:
    """From mixtures [restarts, k, n] of the points to the points. With few points, no step touches the features."""

    def __init__(self, points: Tensor) -> None:
        self._points = points - points.mean(0)  # or rounding would swamp the distances of points far from 0
        self._squared_lengths = self._points.square().sum(1)
        self._gram = self._points @ self._points.T if len(points) < 2 * points.shape[1] else None

    def __call__(self, mixtures: Tensor) -> Tensor:
        products = mixtures @ self._points @ self._points.T if self._gram is None else mixtures @ self._gram
        centre_lengths = (products * mixtures).sum(2, keepdim=True)
        return (centre_lengths - 2 * products + self._squared_lengths).clamp(min=_TINY)
