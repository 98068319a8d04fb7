"""The text embeddings that alignment aims at."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from dglmodels.methods.proxy_purifier.losses import Moments
from dglmodels.nn.features import take_rows
from dglmodels.nn.members import Members
from dglmodels.training.problem import Problem


@dataclass(frozen=True, kw_only=True)
class TargetConfig:
    nodes: str
    """`all`, which reads every node's text but no label, or `train`."""
    standardized: bool
    """Centred, and scaled to a mean variance of 1."""
    shuffled: bool
    smoothing: int
    """Rounds of averaging with the neighbours."""


class TextTargets:
    """t for the aligned nodes. Without smoothing, `text` [N, D] is never copied whole."""

    def __init__(self, members: Members, config: TargetConfig, problem: Problem, text: Tensor) -> None:
        self.nodes = problem.labels.train.rows if config.nodes == "train" else None
        self._text = self._select(self._smoothed(config, problem, text[None]))
        self.count, self.width = self._text.shape[1:]
        self.moments = moments_in_pieces(self._text)
        self._order = members.permutations(self.count, "shuffled targets") if config.shuffled else None
        self._shift = self._scale = None
        if config.standardized:
            spread = self.moments.variance.mean(1, keepdim=True).clamp(min=1e-12)
            self._shift, self._scale = self.moments.mean[:, None], spread.rsqrt()[:, None]
            self.moments = Moments(torch.zeros_like(self.moments.mean), self.moments.variance / spread)

    def inputs(self, z: Tensor) -> Tensor:
        """The aligned nodes' rows of z."""
        return self._select(z)

    def rows(self, rows: Tensor | None = None) -> Tensor:
        """Targets [M or 1, n, D] for `rows` [M, n] of the aligned nodes, or for all of them."""
        if self._order is not None:
            rows = self._order if rows is None else self._order.gather(1, rows.expand(len(self._order), -1))
        t = self._text if rows is None else take_rows(self._text, rows)
        return t if self._shift is None or self._scale is None else (t - self._shift).mul_(self._scale)

    def _select(self, x: Tensor) -> Tensor:
        return x if self.nodes is None else take_rows(x, self.nodes)

    def _smoothed(self, config: TargetConfig, problem: Problem, text: Tensor) -> Tensor:
        if not config.smoothing:
            return text
        block = problem.graph.block
        known = torch.ones(1, text.shape[1], 1, device=text.device)
        if self.nodes is not None:  # the other nodes' text must not seep in
            known = torch.zeros_like(known).repeat(len(self.nodes), 1, 1).scatter_(1, self.nodes[:, :, None], 1.0)
        total = text.float() * known
        for _ in range(config.smoothing):
            total, known = block.smooth(total), block.smooth(known)
        return total / known.clamp(min=1e-12)


def moments_in_pieces(t: Tensor) -> Moments:
    """Equals `Moments.of(t.float())`, for a t that may be huge and in half precision."""
    pieces = t.split(4096, 1)
    mean = torch.stack([piece.float().sum(1) for piece in pieces]).sum(0) / t.shape[1]
    squares = [(piece.float() - mean[:, None]).square_().sum(1) for piece in pieces]
    return Moments(mean, torch.stack(squares).sum(0) / t.shape[1])
