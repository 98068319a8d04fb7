from __future__ import annotations

import torch

from dglmodels.condensation.small_graph import synthetic_labels
from dglmodels.methods.gdem.distill import DistillConfig, distill, total_variation
from dglmodels.methods.gdem.initial import InitConfig, initial_features
from dglmodels.methods.gdem.spectrum import Spectrum, solve
from dglmodels.spec.config import construct
from dglmodels.spec.output import Output
from dglmodels.task import Pack, Task


def spectrum(task: Task) -> Output:
    found = solve(task.pack.graph, task.params["distill.nodes"], task.pack.visible_nodes)
    return Output(metrics={"component_nodes": len(found.nodes)}, tensors=vars(found))


def initialize(pack: Pack) -> list[Output]:
    y = synthetic_labels(pack.labels, pack.section("distill")["nodes"])
    x, histories = initial_features(pack.trainer, construct(InitConfig, pack.section("init")), pack.problem, y)
    return [history.as_output({"x": x[member], "y": y[member]}) for member, history in enumerate(histories)]


def distill_graph(pack: Pack) -> list[Output]:
    distinct = {id(inputs["spectrum"]): Spectrum(**inputs["spectrum"]) for inputs in pack.inputs}
    spectra = [distinct[id(inputs["spectrum"])] for inputs in pack.inputs]
    x = torch.stack([inputs["init"]["x"] for inputs in pack.inputs])
    y = torch.stack([inputs["init"]["y"] for inputs in pack.inputs])
    config = construct(DistillConfig, pack.section("distill"))
    graphs, histories = distill(pack.trainer, config, pack.problem, spectra, x, y)

    real_variation, outputs = total_variation(pack.problem), []
    for task, graph, history, own_spectrum in zip(pack.tasks, graphs, histories, spectra):
        nodes, labels = task.train
        classes_in_component = labels[torch.isin(nodes, own_spectrum.nodes)].unique()
        metrics = {name: curve.y[-1] for name, curve in history.curves.items() if name != "loss"}
        metrics["real_total_variation"] = real_variation
        metrics["classes_outside_component"] = len(graph.y.unique()) - len(classes_in_component)
        outputs.append(history.as_output(vars(graph), metrics))
    return outputs
