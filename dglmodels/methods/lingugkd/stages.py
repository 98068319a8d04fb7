from __future__ import annotations

import numpy as np
from torch import Tensor, nn

from dglmodels.analyses.new_node import time_new_nodes
from dglmodels.classifier.config import FitConfig
from dglmodels.kernels.optimizer import Group
from dglmodels.language.tuning import on_validation, scored
from dglmodels.methods.lingugkd.model import Distillation, Student
from dglmodels.nn.features import Features, feature_rows
from dglmodels.nn.graph import Neighborhood
from dglmodels.spec.config import construct, section
from dglmodels.spec.output import Output
from dglmodels.task import Task
from dglmodels.training.phase import Phase


def train_student(task: Task) -> Output:
    pack, params, teacher = task.pack, task.section("student"), task.inputs["teacher"]["features"]
    student, (train, y) = _new_student(task), task.train
    distillation = Distillation(pack.runtime, teacher.shape[1], teacher.shape[2], params["width"])
    training, validation = _inputs(task, train.cpu().numpy()), _inputs(task, task.val[0].cpu().numpy())
    config, both = (
        FitConfig.of(params | {"optimizer": "adamw", "schedule": "cosine"}),
        nn.ModuleList([student, distillation]),
    )
    optimizer = config.new_optimizer(pack.runtime, Group(both.parameters(), config.lr, config.weight_decay))
    phase = Phase(optimizer, lambda: [distillation(*student(*training), teacher, y).reshape(1)], replayable=False)
    selection = on_validation(task, lambda nodes: student(*validation)[0])
    (history,) = pack.trainer.train(both, [phase], config.epochs, selection)
    with pack.runtime.precision.exact():
        return scored(task, student(pack.graph, pack.x)[0], student.state_dict(), history)


def new_node(task: Task) -> Output:
    student = _new_student(task).eval()
    student.load_state_dict(section(task.inputs["student"], "model"))

    def label(node: int) -> Tensor:
        with task.pack.runtime.precision.exact():
            logits: Tensor = student(*_inputs(task, np.array([node])))[0]
        return logits[0]

    return time_new_nodes(task, label)


def _new_student(task: Task) -> Student:
    return construct(Student, task.section("student"), task.pack.runtime, task.pack.problem.inputs, task.classes)


def _inputs(task: Task, nodes: np.ndarray) -> tuple[Neighborhood, Features]:
    field = task.pack.graph.around(nodes, 2)
    return field, feature_rows(task.pack.x, field.nodes)
