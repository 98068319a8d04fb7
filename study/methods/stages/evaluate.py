"""The evaluation that GDEM and its baselines share."""

from __future__ import annotations

from dataclasses import replace

from dglmodels.condense.small_graph import SmallGraph, as_training_data
from dglmodels.predictor import Predictor
from dglmodels.supervised import Classifier, fit
from study.interface.output import Output
from study.methods.stages.common import backbone_config, scored
from study.worker.task import Pack


def evaluate(pack: Pack) -> list[Output]:
    """Train on the small graph; select the epoch, and score it, on the real one."""
    inputs = [tensors for task in pack.tasks for tensors in task.inputs.values()]
    graphs = [SmallGraph(tensors["adjacency"], tensors["x"], tensors["y"]) for tensors in inputs]
    configs, labels = [backbone_config(task) for task in pack.tasks], pack.labels
    model = Classifier(pack.members, configs, pack.x.shape[2], labels.classes, head=False)
    histories = fit(model, pack.problem, as_training_data(graphs) if graphs else None)
    outputs = scored(pack, Predictor.of(model), histories)
    for member, graph in enumerate(graphs):
        size = len(graph.y)
        shares = {
            "share_of_nodes": size / pack.graph.nodes,
            "share_of_training_nodes": size / labels.train.rows.shape[1],
        }
        outputs[member] = replace(outputs[member], metrics={**outputs[member].metrics, "nodes": size, **shares})
    return outputs
