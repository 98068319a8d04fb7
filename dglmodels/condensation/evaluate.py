"""The evaluation that GDEM and its baselines share."""

from __future__ import annotations

from dataclasses import replace

from dglmodels.classifier.build import new_classifier
from dglmodels.classifier.config import FitConfig
from dglmodels.classifier.fit import fit
from dglmodels.classifier.predictor import Predictor
from dglmodels.classifier.stored import backbone_params, scored_outputs
from dglmodels.condensation.small_graph import SmallGraph, as_training_data
from dglmodels.spec.output import Output
from dglmodels.task import Pack
from dglmodels.training.problem import Problem


def evaluate(pack: Pack) -> list[Output]:
    """Train on the small graph, or without one on the real graph. Select the epoch, and score it, on the real one."""
    problem, params = pack.problem, backbone_params(pack)
    stored = [tensors for inputs in pack.inputs for tensors in inputs.values()]
    graphs = [SmallGraph(tensors["adjacency"], tensors["x"], tensors["y"]) for tensors in stored]
    training = as_training_data(graphs, problem.labels.learning_task) if graphs else None
    model = new_classifier(pack.runtime, problem, params)
    histories = fit(pack.trainer, model, problem, FitConfig.of(params), training)
    outputs = scored_outputs(Predictor.of(model), problem, histories)
    for member, graph in enumerate(graphs):
        outputs[member] = replace(outputs[member], metrics={**outputs[member].metrics, **_sizes(graph, problem)})
    return outputs


def _sizes(graph: SmallGraph, problem: Problem) -> dict[str, float]:
    nodes = len(graph.y)
    return {
        "nodes": nodes,
        "share_of_nodes": nodes / problem.graph.nodes,
        "share_of_training_nodes": nodes / problem.labels.train.rows.shape[1],
    }
