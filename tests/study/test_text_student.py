"""The student of text teachers: what it gains, what it may see, and what it leaves behind."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from dglmodels.data.splits import make_split
from dglmodels.methods.text_student.student import joint_answers
from dglmodels.training.labels import Labels
from study.errors import StudyError
from study.store.records import cell_metrics
from tests.small import DATA, LABELS, close
from tests.study.cases import cells_of, run, save_graph

pytestmark = pytest.mark.usefixtures("one_thread")


def metrics(graph, metric=None, **params):
    cell = cells_of("student", graph, 1, metric, **params)[-1]
    return cell_metrics(list(run([cell]).values()))


@pytest.mark.parametrize(
    ("task", "metric"), [("classification", "accuracy"), ("multilabel", "roc_auc"), ("regression", "r2")]
)
def test_it_learns_what_only_the_right_text_tells(task, metric, tmp_path):
    """Features and edges only tell nodes apart here, and the text gives the label away."""
    rng, y = np.random.default_rng(0), LABELS[task]
    y = y[rng.permutation(DATA.nodes)]
    hints = np.eye(3)[y] if task == "classification" else y.reshape(DATA.nodes, -1)
    data = replace(DATA, x=np.eye(DATA.nodes, dtype=np.float32), text=np.tile(hints, 4).astype(np.float32))
    graph = {"path": save_graph(tmp_path / "graph.npz", y, data), "task": task}
    params = {"backbone.model": "mlp", "backbone.epochs": 80, "teachers.epochs": 40, "teachers.width": 32}
    own, shuffled, none, unseen = (
        metrics(graph, metric, **params, **more)[f"test_{metric}"]
        for more in ({}, {"teachers.text": "shuffled"}, {"teachers.text": "none"}, {"imitation.nodes": "unscored"})
    )
    assert own > max(shuffled, none, unseen) + 0.2


def test_the_joint_answer_follows_the_teacher_that_is_right_for_each_member():
    labels = Labels(DATA.y, [make_split("given", DATA.y, DATA.roles, 0)] * 2, True)
    right = torch.eye(3)[torch.tensor(DATA.y)]
    noise = 3 * torch.randn(right.shape, generator=torch.Generator().manual_seed(0))
    outputs = torch.stack([torch.stack([right, noise]), torch.stack([noise, right])])
    answers = joint_answers(outputs, labels.val)
    assert (answers.argmax(2).numpy() == DATA.y).mean() > 0.95
    close(answers[0], answers[1])


def test_inductive_training_reads_no_test_nodes_text(graph, tmp_path):
    text = np.where((DATA.roles == 3)[:, None], 5 - DATA.text, DATA.text)
    other = save_graph(tmp_path / "other.npz", data=replace(DATA, text=text))
    first, second = (
        list(run(cells_of("student", each, 1, **{"data.setting": "inductive"})[:1]).values())[-1]
        for each in (graph, other)
    )
    assert bytes(first.tensors) == bytes(second.tensors)
    with pytest.raises(StudyError, match="inductive training sees only"):
        cells_of("student", graph, **{"data.setting": "inductive", "imitation.nodes": "all"})
