from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn import metrics as sklearn

from dglmodels.backbones.gcn.model import GCN
from dglmodels.backbones.layered import StackConfig
from dglmodels.classifier.config import FitConfig
from dglmodels.classifier.fit import fit
from dglmodels.classifier.model import Classifier
from dglmodels.classifier.predictor import Predictor
from dglmodels.classifier.stored import scored_outputs
from dglmodels.data.splits import make_split
from dglmodels.metrics import LEARNING_TASKS, METRICS, metrics_of
from dglmodels.training.labels import Labels
from dglmodels.training.loop import Trainer
from tests.small import DATA, LABELS, problem, runtime

pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes")

OF_ANSWERS = {
    "accuracy": sklearn.accuracy_score,
    "balanced_accuracy": sklearn.balanced_accuracy_score,
    "macro_f1": lambda truth, answers: sklearn.f1_score(truth, answers, average="macro"),
    "micro_f1": lambda truth, answers: sklearn.f1_score(truth, answers, average="micro"),
}
OF_RANKS = {"roc_auc": sklearn.roc_auc_score, "average_precision": sklearn.average_precision_score}
OF_NUMBERS = {"r2": sklearn.r2_score, "mae": sklearn.mean_absolute_error, "rmse": sklearn.root_mean_squared_error}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", OF_ANSWERS)
def test_a_score_of_classes_is_scikit_learns(name):
    logits, y = torch.randn(20, 12, 8), torch.randint(6, (20, 12))  # some classes are absent, and some only predicted
    expected = [OF_ANSWERS[name](truth, scores.argmax(1)) for truth, scores in zip(y, logits)]
    assert METRICS[name].compute(logits, y).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", OF_RANKS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("distinct", [1, 5, 80], ids=["all tied", "many ties", "few ties"])
def test_a_score_of_ranks_is_scikit_learns(name, classes, distinct):
    logits, y = torch.randn(6, distinct, classes)[:, torch.randint(distinct, (80,))], torch.randint(classes, (6, 80))
    columns = slice(1, 2) if classes == 2 else slice(None)
    expected = [
        OF_RANKS[name](np.eye(classes)[truth][:, columns], scores.double().softmax(1)[:, columns])
        for truth, scores in zip(y, logits)
    ]
    assert METRICS[name].compute(logits, y).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", metrics_of("multilabel"))
def test_a_score_of_several_labels_is_scikit_learns(name):
    logits, y = torch.randn(5, 60, 3).round(decimals=1), (torch.rand(5, 60, 3) < 0.4).float()
    outputs = logits if name in OF_RANKS else logits > 0
    expected = [(OF_ANSWERS | OF_RANKS)[name](truth, own) for truth, own in zip(y, outputs)]
    assert METRICS[name].compute(logits, y).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", OF_NUMBERS)
def test_a_score_of_numbers_is_scikit_learns(name):
    predicted, y = torch.randn(2, 5, 30, 1)
    expected = [OF_NUMBERS[name](truth, own) for truth, own in zip(y, predicted)]
    assert METRICS[name].compute(predicted, y).tolist() == pytest.approx(expected, rel=1e-5)


def trained(task, metric, **training):
    labels = Labels(LABELS[task], [make_split("given", DATA.y, DATA.roles, 0)], True, "cpu", task, metric)
    small, pack = replace(problem(), labels=labels), runtime()
    model = Classifier(GCN(pack, 40, small.outputs, stack=StackConfig(width=8, layers=2, dropout=0.5)))
    histories = fit(Trainer(pack), model, small, FitConfig(lr=0.05, weight_decay=0, epochs=30, **training))
    return scored_outputs(Predictor.of(model), small, histories)[0]


@pytest.mark.parametrize(("task", "name"), [(task, name) for task in LEARNING_TASKS for name in metrics_of(task)])
def test_the_metric_chooses_the_epoch(task, name):
    output = trained(task, name)
    curve = output.curves[f"val_{name}"].y
    best = np.argmax(METRICS[name].sign * np.array(curve))
    assert output.metrics["best_epoch"] == best + 1
    assert output.metrics[f"val_{name}"] == pytest.approx(curve[best], abs=1e-5)


def test_patience_keeps_the_best_epoch_before_the_first_long_wait():
    curve = trained("classification", "accuracy").curves["val_accuracy"].y
    best = next(epoch for epoch in range(27) if max(curve[: epoch + 4]) == curve[epoch])
    output = trained("classification", "accuracy", patience=3)
    assert output.metrics["best_epoch"] == best + 1 and output.curves["val_accuracy"].y == curve[: best + 4]


def test_logits_that_lack_the_last_class_are_scored():
    logits = torch.nn.functional.one_hot(torch.tensor(DATA.y), 3)[None, :, :2].float()
    (scores,) = problem().labels.score(logits)
    assert scores["test_accuracy"] == (DATA.y[DATA.roles == 3] < 2).mean()


def test_the_majority_class_is_that_of_the_training_nodes():
    (scores,) = problem().labels.score(torch.zeros(1, DATA.nodes, 3))
    majority = np.bincount(DATA.y[DATA.roles == 1]).argmax()
    assert scores["majority_test_accuracy"] == (DATA.y[DATA.roles == 3] == majority).mean()
