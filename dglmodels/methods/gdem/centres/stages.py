"""Several kinds of centres are made, and a probe chooses among them on validation nodes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np
import torch
from sklearn.utils.extmath import row_norms
from torch import Tensor

from dglmodels.condensation.probe import Probe
from dglmodels.condensation.small_graph import SmallGraph, synthetic_labels
from dglmodels.methods.gdem.centres.clusters import Clusters
from dglmodels.methods.gdem.centres.fitting import fitted_centres
from dglmodels.methods.gdem.centres.predicted_labels import predicted_labels
from dglmodels.spec.output import Output
from dglmodels.task import Pack, Task

_SPREAD = 2


def choose_centres(task: Task) -> Output:
    pack, kind, stretch = task.pack, task.params["centres.kind"], task.params["centres.stretch"]
    candidates, probe = Candidates(pack, task.params["distill.nodes"]), Probe(pack.trainer, pack.problem)
    no_edges = torch.eye(len(candidates.y), device=pack.device)

    @cache
    def merit(x: Tensor) -> float:
        return float(probe.merits([SmallGraph(no_edges, x, candidates.y)])[0])

    def first_best(options: list[tuple[str, Tensor]]) -> tuple[str, Tensor]:
        return options[0] if len(options) == 1 else max(options, key=lambda option: merit(option[1]))

    kinds = candidates.kinds if kind == "auto" else [kind]
    best_kind, centres = first_best([(name, x) for name in kinds for x in candidates.of_kind(name)])
    stretches = candidates.stretched(centres)
    best_stretch, centres = first_best([(name, x) for name, x in stretches.items() if stretch in ("auto", name)])
    metrics = {f"centres_are_{name}": float(name == best_kind) for name in kinds}
    metrics["centres_are_stretched"] = float(best_stretch != "none")
    return Output(metrics, {"x": centres, "y": candidates.y})


class Candidates:
    """Features X' [N', d] for the labels `y`, in a pack of one. Each scales as the real features do."""

    def __init__(self, pack: Pack, size: int) -> None:
        self._pack, self._problem = pack, pack.problem
        self.y = synthetic_labels(pack.labels, size)[0]
        self._train = pack.labels.train.rows[0].cpu().numpy(), pack.labels.train.y[0].cpu().numpy()
        self.kinds = ["plain", "direction", "fitted"]
        visible = pack.visible_nodes
        if visible is None:
            visible = np.arange(pack.graph.nodes)
            self.kinds.append("predicted")
        budgets = np.bincount(self.y.cpu().numpy())
        self._clusters = Clusters(self._problem, budgets, visible, pack.members.rng(pack.members.seeds[0], "centres"))

    def of_kind(self, kind: str) -> Iterator[Tensor]:
        clusters = self._clusters
        if kind == "plain":
            yield clusters.centres(clusters.averages(*self._train, by_direction=False))
        elif kind == "direction":
            yield self._by_direction
        elif kind == "predicted":
            labels = predicted_labels(self._problem, clusters.components).cpu().numpy()
            averages = clusters.averages(np.arange(len(labels)), labels, by_direction=True)
            yield clusters.unsmoothed_centres(averages)
            yield clusters.centres(averages)
        else:
            fixed = self._pack.trainer, self._problem, clusters.one_hop, self._by_direction, self.y
            yield from fitted_centres(*fixed, is_linear=True, steps=[30])
            yield from fitted_centres(*fixed, is_linear=False, steps=[40, 60])

    def stretched(self, centres: Tensor) -> dict[str, Tensor]:
        """Averaging leaves centres shorter, and closer together, than the rows that a model meets later."""
        mean = centres.mean(0)
        real_length = float(row_norms(self._clusters.one_hop[self._train[0]]).mean())
        return {
            "none": centres,
            "spread": mean + _SPREAD * (centres - mean),
            "length": centres * (real_length / (float(centres.norm(dim=1).mean()) or 1)),
        }

    @cached_property
    def _by_direction(self) -> Tensor:
        return self._clusters.centres(self._clusters.averages(*self._train, by_direction=True))
