"""The node embeddings by which coresets are picked."""

from __future__ import annotations

from dglmodels.backbones.gcn.model import GCN
from dglmodels.backbones.layered import StackConfig
from dglmodels.classifier.config import FitConfig
from dglmodels.classifier.fit import fit
from dglmodels.classifier.model import Classifier
from dglmodels.classifier.predictor import Predictor
from dglmodels.spec.output import Output
from dglmodels.task import Pack


def embed(pack: Pack) -> list[Output]:
    """The log-probabilities of a GCN that is trained on the whole graph, with Kipf and Welling's training."""
    problem = pack.problem
    model = Classifier(
        GCN(pack.runtime, problem.inputs, problem.outputs, stack=StackConfig(width=256, layers=2, dropout=0.5))
    )
    histories = fit(pack.trainer, model, problem, FitConfig(lr=1e-2, weight_decay=5e-4, epochs=200))
    outputs = Predictor.of(model)(problem.graph, problem.x).log_softmax(2)
    return [history.as_output({"outputs": own}) for history, own in zip(histories, outputs)]
