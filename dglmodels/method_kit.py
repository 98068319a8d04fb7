"""A method of your own that trains a backbone with its own loss, on the shared loop. See docs/extending.md."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from torch import Tensor, nn

from dglmodels.analyses.spec import ANALYSIS_PARAMS, analysis_stages
from dglmodels.classifier.build import new_classifier
from dglmodels.classifier.config import FitConfig
from dglmodels.classifier.fit import on_validation_nodes
from dglmodels.classifier.objective import Objective
from dglmodels.classifier.predictor import Predictor
from dglmodels.classifier.stored import scored_outputs
from dglmodels.kernels.optimizer import Group
from dglmodels.methods.supervised import spec as supervised
from dglmodels.nn.graph import Graph
from dglmodels.spec.method import Method, Stage
from dglmodels.spec.output import Output
from dglmodels.spec.params import Param
from dglmodels.task import Task
from dglmodels.training.phase import Phase


def classifier_method(help: str, stages: Sequence[Stage], params: Sequence[Param] = ()) -> Method:
    """Adds the `backbone` parameters, robustness, latency and export. The last stage returns `Model.fit`'s output."""
    return replace(
        supervised.METHOD,
        params=[*supervised.BACKBONE_PARAMS, *params, *ANALYSIS_PARAMS],
        stages=[*stages, *analysis_stages("backbone", [stages[-1].name])],
        help=help,
    )


class Model:
    """The backbone that the `backbone` parameters describe, with its head. Tensors have no member axis.

    Where `graph` or `features` is left out, the task's own is used, in its fast form.
    """

    def __init__(self, task: Task) -> None:
        self._pack, self._problem, params = task.pack, task.pack.problem, task.section("backbone")
        if not params:
            raise ValueError('a stage that makes a Model must have "backbone" among its `reads`')
        self._config = FitConfig.of(params)
        self._classifier = new_classifier(task.pack.runtime, self._problem, params)
        self._objective = Objective(self._classifier.backbone, self._config)

    def __call__(self, graph: Any = None, features: Tensor | None = None) -> Tensor:
        """Logits [N, classes]."""
        return self.classify(self.embed(graph, features))

    def embed(self, graph: Any = None, features: Tensor | None = None) -> Tensor:
        """The backbone's outputs [N, width]. `graph` is a DGLGraph."""
        structure = self._problem.graph if graph is None else _like(self._problem.graph, graph)
        outputs: Tensor = self._classifier.backbone(structure, self._problem.x if features is None else features)
        return outputs.squeeze(0).float()

    def classify(self, embeddings: Tensor) -> Tensor:
        return self._classifier.classify(embeddings[None]).squeeze(0).float()

    def label_loss(self, logits: Tensor) -> Tensor:
        """The learning task's loss on the training nodes, from the logits of all nodes."""
        return self._objective.smoothed(self._problem.labels.train).loss(logits[None]).squeeze(0)

    def fit(self, losses: Callable[[], Mapping[str, Tensor]], helpers: Sequence[nn.Module] = ()) -> Output:
        """Each epoch takes one step on the sum of the named losses. `helpers` train along, and are not stored."""
        model, config, problem, runtime = self._classifier, self._config, self._problem, self._pack.runtime
        along = nn.ModuleList(helpers).to(self._pack.device)

        def epoch() -> list[Tensor]:
            self._objective.take_terms()  # those of the validation pass
            # So that a run that resumes draws what an unbroken one would.
            runtime.members.seed_globally("losses", runtime.clock.epoch)
            return [self._objective.total(losses(), problem.labels.train)]

        groups = model.optimizer_groups(config.lr, config.weight_decay)
        optimizer = config.new_optimizer(runtime, *groups, Group(along.parameters(), config.lr, config.weight_decay))
        selection = on_validation_nodes(model.backbone, model.classify, problem, config)
        phase, trained = Phase(optimizer, epoch, replayable=False), nn.ModuleList([model, along])
        histories = self._pack.trainer.train(trained, [phase], config.epochs, selection, self._objective.curves)
        return scored_outputs(Predictor.of(model), problem, histories)[0]


def _like(original: Graph, graph: Any) -> Graph:
    """A DGLGraph with just its own edges, which may have lost their reverses, and their weights."""
    source, target = (side.cpu().numpy() for side in graph.edges())
    weights = graph.edata["weight"].detach().cpu().numpy() if "weight" in graph.edata else np.ones(len(source), bool)
    is_link, nodes = source != target, graph.num_nodes()
    adjacency = sp.csr_array((weights[is_link], (target[is_link], source[is_link])), shape=(nodes, nodes))
    return Graph(adjacency, original.device, "both" if original.is_two_way else "in")
