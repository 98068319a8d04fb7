from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn import metrics as sklearn

from dglmodels.backbones.gcn.model import GCN
from dglmodels.classifier.fit import FitConfig, fit
from dglmodels.classifier.model import Classifier
from dglmodels.classifier.predictor import Predictor
from dglmodels.data.splits import make_split
from dglmodels.metrics import METRICS
from dglmodels.nn.members import Members
from dglmodels.nn.runtime import Runtime
from dglmodels.training.labels import Labels
from dglmodels.training.learning_task import Classification
from dglmodels.training.loop import Trainer
from tests.small import DATA, problem

SCIKIT_LEARNS = {
    "accuracy": sklearn.accuracy_score,
    "macro_f1": lambda truth, predicted: sklearn.f1_score(truth, predicted, average="macro"),
}


@pytest.mark.parametrize("name", SCIKIT_LEARNS)
def test_each_members_score_is_scikit_learns(name):
    torch.manual_seed(0)
    logits, y = torch.randn(20, 12, 8), torch.randint(6, (20, 12))  # some classes are absent, and some only predicted
    expected = [SCIKIT_LEARNS[name](truth, scores.argmax(1)) for truth, scores in zip(y, logits)]
    assert METRICS[name].compute(logits, y).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", METRICS)
def test_any_metric_can_choose_the_epoch(name):
    small, pack = problem(), Runtime(Members([0]))
    splits = [make_split("given", DATA.y, DATA.roles, 0)]
    small = replace(small, labels=Labels(DATA.y, Classification(3, selection_metric=name), splits, fixed=True))
    model = Classifier(GCN(pack, 40, 3, width=8, layers=2, dropout=0.5))
    (history,) = fit(Trainer(pack), model, small, FitConfig(lr=0.05, weight_decay=0, epochs=30))
    curve = history.curves[f"val_{name}"].y
    (scores,) = small.labels.score(Predictor.of(model)(small.graph, small.x))
    assert history.best_epoch == np.argmax(curve) + 1 and scores[f"val_{name}"] == pytest.approx(max(curve))


def test_logits_that_lack_the_last_class_are_scored():
    logits = torch.nn.functional.one_hot(torch.tensor(DATA.y), 3)[None, :, :2].float()
    (scores,) = problem().labels.score(logits)
    assert scores["test_accuracy"] == (DATA.y[DATA.roles == 3] < 2).mean()
