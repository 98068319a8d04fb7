"""The baselines' stages before the evaluation."""

from __future__ import annotations

from dglmodels.backbones.base import BackboneConfig
from dglmodels.condense import coreset
from dglmodels.condense.coarsening import coarsen
from dglmodels.condense.gcond import GCondConfig, gcond
from dglmodels.predictor import Predictor
from dglmodels.supervised import Classifier, fit
from study.interface.output import Output
from study.methods.stages.common import trained
from study.worker.task import Pack, Task


def embed(pack: Pack) -> list[Output]:
    """The outputs of a GCN that is trained on the whole graph."""
    configs = [BackboneConfig()] * len(pack.members)
    model = Classifier(pack.members, configs, pack.x.shape[2], pack.labels.classes, head=False)
    histories = fit(model, pack.problem)
    outputs = Predictor.of(model)(pack.graph, pack.x).log_softmax(2)
    return [trained(history, {"outputs": outputs[member]}) for member, history in enumerate(histories)]


def pick_at_random(task: Task) -> Output:
    return _picked(task, coreset.at_random(task.pack.members.rng(task.seed, "coreset")))


def pick_by_herding(task: Task) -> Output:
    return _picked(task, coreset.herding(task.inputs["embed"]["outputs"].cpu().numpy()))


def pick_centers(task: Task) -> Output:
    return _picked(task, coreset.k_center(task.inputs["embed"]["outputs"].cpu().numpy()))


def coarsen_graph(task: Task) -> Output:
    return Output(tensors=vars(coarsen(task.pack.problem, task.params["distill.nodes"], task.pack.training_pool)))


def match_gradients(pack: Pack) -> list[Output]:
    configs = [GCondConfig(**task.section("gcond")) for task in pack.tasks]
    graphs, histories = gcond(pack.members, configs, pack.problem, pack.tasks[0].params["distill.nodes"])
    return [trained(history, vars(graph)) for graph, history in zip(graphs, histories)]


def _picked(task: Task, pick: coreset.Picker) -> Output:
    return Output(tensors=vars(coreset.coreset(task.pack.problem, task.params["distill.nodes"], pick)))
