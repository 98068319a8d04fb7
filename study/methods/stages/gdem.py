"""GDEM's stages before the evaluation."""

from __future__ import annotations

import torch

from dglmodels.condense.gdem.distill import DistillConfig, distill, total_variation
from dglmodels.condense.gdem.initial import InitConfig, initial_features
from dglmodels.condense.gdem.spectrum import Spectrum, solve
from dglmodels.condense.small_graph import synthetic_labels
from study.interface.output import Output
from study.methods.stages.common import trained
from study.worker.task import Pack, Task


def spectrum(task: Task) -> Output:
    found = solve(task.pack.graph, task.params["distill.nodes"], task.pack.training_pool)
    return Output(metrics={"component_nodes": len(found.nodes)}, tensors=vars(found))


def initialize(pack: Pack) -> list[Output]:
    y = synthetic_labels(pack.labels, pack.tasks[0].params["distill.nodes"])
    x, histories = initial_features(
        pack.members, [InitConfig(**t.section("init")) for t in pack.tasks], pack.problem, y
    )
    return [trained(history, {"x": x[member], "y": y[member]}) for member, history in enumerate(histories)]


def distill_graph(pack: Pack) -> list[Output]:
    inputs = [task.inputs for task in pack.tasks]
    spectra = {id(each["spectrum"]): Spectrum(**each["spectrum"]) for each in inputs}
    own = [spectra[id(each["spectrum"])] for each in inputs]
    x, y = (torch.stack([each["init"][name] for each in inputs]) for name in ("x", "y"))
    configs = [DistillConfig(**task.section("distill")) for task in pack.tasks]
    graphs, histories = distill(pack.members, configs, pack.problem, own, x, y)
    real, train, outputs = total_variation(pack.problem), pack.labels.train, []
    for member, (graph, history) in enumerate(zip(graphs, histories)):
        inside = train.classes[member][torch.isin(train.rows[member], own[member].nodes)]
        metrics = {name: values[-1] for name, (_, values) in history.curves.items() if name != "loss"}
        metrics |= {
            "real_total_variation": real,
            "classes_outside_component": len(graph.y.unique()) - len(inside.unique()),
        }
        outputs.append(trained(history, vars(graph), metrics))
    return outputs
