"""A small graph at several steps of its distillation, of which the best on validation nodes is kept."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from dglmodels.condensation.probe import Probe
from dglmodels.condensation.small_graph import SmallGraph
from dglmodels.training.loop import Trainer
from dglmodels.training.phase import Phase
from dglmodels.training.problem import Problem

GraphAt = Callable[[int], tuple[Tensor, Tensor]]
"""The present adjacency [M, N', N'] and features [M, N', d]. Its argument counts the steps so far."""


def snapshot_steps(keep: str, epochs: int, count: int) -> list[int]:
    """The start of each of `count` equal parts, or none if the last graph is kept."""
    if keep == "last" or not epochs:
        return []
    return sorted({part * epochs // count for part in range(count)})


class Snapshots(nn.Module):
    """It belongs in the model that trains, so that checkpoints hold it. y [M, N'] are the synthetic labels."""

    def __init__(self, graph_at: GraphAt, y: Tensor, steps: Sequence[int]) -> None:
        super().__init__()
        self._graph_at, self._y, self._steps = graph_at, y, steps
        if steps:
            with torch.no_grad():
                adjacency, x = graph_at(0)
            self.adjacency = nn.Buffer(torch.stack([adjacency] * len(steps), 1))
            self.x = nn.Buffer(torch.stack([x] * len(steps), 1))

    def taken_in(self, phase: Phase) -> Phase:
        def prepare(epoch: int) -> None:
            if epoch in self._steps:
                place = self._steps.index(epoch)
                with torch.no_grad():
                    self.adjacency[:, place], self.x[:, place] = self._graph_at(epoch)
            if phase.prepare:
                phase.prepare(epoch)

        return replace(phase, prepare=prepare)

    def best(self, trainer: Trainer, problem: Problem) -> tuple[list[SmallGraph], list[int]]:
        """After the training: each member's first best graph, the last one included, and its step."""
        last_step = int(trainer.runtime.clock.device_epoch)  # a search may have paused it
        by_step = {
            step: self._graphs(self.adjacency[:, place], self.x[:, place])
            for place, step in enumerate(self._steps)
            if step < last_step
        }
        with torch.no_grad():
            by_step[last_step] = self._graphs(*self._graph_at(last_step))
        steps = [last_step] * len(self._y)
        if len(by_step) > 1:
            probe = Probe(trainer, problem)
            merits = np.stack([probe.merits(graphs) for graphs in by_step.values()])
            steps = [list(by_step)[place] for place in merits.argmax(0)]
        return [by_step[step][member] for member, step in enumerate(steps)], steps

    def _graphs(self, adjacency: Tensor, x: Tensor) -> list[SmallGraph]:
        return [SmallGraph(*graph) for graph in zip(adjacency, x.detach(), self._y)]
