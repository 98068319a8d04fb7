"""An encoder that is fine-tuned to classify a text from its first token."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.language.models import ENCODER, at_precision, own_model
from dglmodels.language.pooling import first_states
from dglmodels.language.prompts import as_texts
from dglmodels.language.tuning import Tuning, tune
from dglmodels.spec.output import Output
from dglmodels.task import Task

_WARMUP_EPOCHS = 0.6


def tune_encoder(task: Task) -> Output:
    params, texts, (nodes, y) = task.section("encoder"), _texts(task), task.train
    model = own_model(task, "encoder", ENCODER)
    pretrained, rows = model.weights(), model.tokens([texts[node] for node in nodes.tolist()], params["tokens"])
    head = nn.Sequential(nn.Dropout(params["dropout"]), nn.Linear(model.width, task.classes)).to(task.device)

    def loss_of(batch: np.ndarray) -> Tensor:
        with at_precision(task):
            states = first_states(model, [rows[number] for number in batch])
        return F.cross_entropy(head(states), y[batch], label_smoothing=params["label_smoothing"])

    both = nn.ModuleList([model.network.requires_grad_(), head])
    history = tune(task, both, loss_of, len(rows), Tuning.of(task, "encoder"), warmup_epochs=_WARMUP_EPOCHS)
    return history.as_output(model.changes_since(pretrained))


def read_texts(task: Task) -> Output:
    texts, tuning = _texts(task), next(stage for stage in task.inputs if stage.startswith("tune_"))
    return Output(tensors={"states": TunedEncoder(task, tuning)([texts[node] for node in task.own_nodes(len(texts))])})


class TunedEncoder:
    """As the stage `tuning` left it. It maps texts to states [n, D]."""

    def __init__(self, task: Task, tuning: str) -> None:
        self._tokens = task.params["encoder.tokens"]
        self._model = own_model(task, "encoder", ENCODER)
        self._model.add(task.inputs[tuning])
        self._model.network.to(task.pack.runtime.precision.dtype)

    def __call__(self, texts: Sequence[str]) -> Tensor:
        rows = self._model.tokens(texts, self._tokens)
        return self._model.in_batches(rows, lambda batch: first_states(self._model, [rows[number] for number in batch]))


def _texts(task: Task) -> Sequence[str]:
    return as_texts(task.inputs["answers"]) if "answers" in task.inputs else task.texts
