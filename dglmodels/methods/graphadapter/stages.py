from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.analyses.new_node import time_new_nodes
from dglmodels.kernels.dense import matmul
from dglmodels.language.models import DECODER, LanguageModel, Tokens, frozen_model
from dglmodels.language.neighbours import visible_nodes
from dglmodels.language.pooling import decoder_states
from dglmodels.language.prompts import question
from dglmodels.language.tuning import Tuning, on_validation, scored, tune
from dglmodels.methods.graphadapter.model import WIDTH, Adapter, next_token_losses
from dglmodels.nn.graph import Neighborhood
from dglmodels.spec.config import section
from dglmodels.spec.output import Output
from dglmodels.task import Task

_SMOOTHING_TOKENS = 256


def read_states(task: Task) -> Output:
    """The prompt starts with the text, so one pass gives the tokens' states, the node's and the prompt's."""
    model, nodes = frozen_model(task, "decoder", DECODER), task.own_nodes(len(task.texts))
    texts, asking = _tokens(task, model, nodes.tolist())
    drawn = [_drawn_tokens(text, task.params["decoder.kept_tokens"], node) for text, node in zip(texts, nodes)]
    # Places count from the end. A token is predicted from the state before it.
    places = [[-1, -1 - len(asking), *(own - 1 - len(text) - len(asking))] for own, text in zip(drawn, texts)]
    states = _states_at(model, [text + asking for text in texts], np.array(places))
    head = model.network.get_output_embeddings()
    normalizers = [head(piece).float().logsumexp(2) for piece in states[:, 2:].split(16)]
    tensors = {
        "prompt": states[:, 0].float(),
        "node": states[:, 1].float(),
        "before_tokens": states[:, 2:].half(),
        "log_normalizers": torch.cat(normalizers),
        "tokens": np.stack([np.array(text)[own] for text, own in zip(texts, drawn)]),
        "has_text": np.array([len(text) > 1 for text in texts]),
    }
    return Output(tensors=tensors)


def pretrain(task: Task) -> Output:
    found, graph = task.inputs["states"], task.pack.graph
    nodes = visible_nodes(task)
    nodes = nodes[found["has_text"].cpu().numpy()[nodes]]
    head = frozen_model(task, "decoder", DECODER).network.get_output_embeddings()
    vocabulary = head.weight.float()
    bias = torch.zeros_like(vocabulary[:, 0]) if head.bias is None else head.bias.float()
    task.pack.members.seed_globally("weights")
    adapter, back = Adapter(vocabulary.shape[1]), nn.Linear(WIDTH, vocabulary.shape[1], bias=False)

    def loss_of(batch: np.ndarray) -> Tensor:
        rows, field = nodes[batch], graph.around(nodes[batch], 2)
        drawn = torch.randperm(found["tokens"].shape[1])[: task.params["pretrain.tokens"]].to(task.device)
        states, tokens, normalizers = (
            found[name][rows][:, drawn] for name in ("before_tokens", "tokens", "log_normalizers")
        )
        fused = adapter(field, found["node"][field.nodes], states.float()).flatten(0, 1)
        # The two linear maps are multiplied first, which spares the decoder's width in the largest product.
        logits = matmul(fused[None], matmul(vocabulary[None], back.weight[None]).mT, bias[None, None]).squeeze(0)
        states, tokens = states.flatten(0, 1).float(), tokens.reshape(-1, 1)
        others = torch.randint(len(vocabulary), (_SMOOTHING_TOKENS,)).to(task.device)
        columns = torch.cat([tokens, others.expand(len(tokens), -1)], 1)
        of_true_token = (states * vocabulary[tokens[:, 0]]).sum(1, keepdim=True)
        own = torch.cat([of_true_token, states @ vocabulary[others].T], 1) + bias[columns] - normalizers.reshape(-1, 1)
        return next_token_losses(logits, columns, own).mean()

    history = tune(
        task, nn.ModuleList([adapter, back]).to(task.device), loss_of, len(nodes), Tuning.of(task, "pretrain")
    )
    return history.as_output(adapter.state_dict())


def fine_tune(task: Task) -> Output:
    classifier, (train, y) = _Classifier(task), task.train
    classifier.adapter.load_state_dict(task.inputs["pretrain"])
    train_nodes = train.cpu().numpy()

    def loss_of(batch: np.ndarray) -> Tensor:
        batch = np.sort(batch)  # so that a full batch has the same field in every epoch
        return F.cross_entropy(classifier(train_nodes[batch]), y[batch])

    selection = on_validation(task, classifier, task.params["adapter.patience"])
    history = tune(task, classifier, loss_of, len(y), Tuning.of(task, "adapter"), selection)
    with torch.no_grad():
        return scored(task, classifier(np.arange(task.pack.graph.nodes)), classifier.state_dict(), history)


def new_node(task: Task) -> Output:
    classifier, found = _Classifier(task), task.inputs["states"]
    classifier.load_state_dict(section(task.inputs["adapter"], "model"))
    model = frozen_model(task, "decoder", DECODER)

    def label(node: int) -> Tensor:
        (text,), asking = _tokens(task, model, [node])
        found["prompt"][node], found["node"][node] = _states_at(
            model, [text + asking], np.array([[-1, -1 - len(asking)]])
        )[0]
        logits: Tensor = classifier(np.array([node]))
        return logits[0]

    return time_new_nodes(task, label)


class _Classifier(nn.Module):
    """From nodes to their logits [n, C]."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self._found, graph = task.inputs["states"], task.pack.graph
        task.pack.members.seed_globally("weights")
        self.adapter, self.last = Adapter(self._found["node"].shape[1]), nn.Linear(WIDTH, task.classes)
        self.to(task.device)

        @lru_cache(2)  # the training nodes', and the validation nodes'
        def field_of(nodes: tuple[int, ...]) -> Neighborhood:
            return graph.around(np.array(nodes), 2)

        self._field_of = field_of

    def forward(self, nodes: np.ndarray) -> Tensor:
        field = self._field_of(tuple(nodes.tolist()))
        fused = self.adapter(field, self._found["node"][field.nodes], self._found["prompt"][nodes][:, None])
        logits: Tensor = self.last(fused[:, 0])
        return logits


def _tokens(task: Task, model: LanguageModel, nodes: Sequence[int]) -> tuple[list[Tokens], Tokens]:
    """Each node's text after a starting token, and the question that follows it."""
    start = model.filler if model.tokenizer.bos_token_id is None else model.tokenizer.bos_token_id
    texts = model.tokens([task.texts[node] for node in nodes], task.params["decoder.tokens"], special=False)
    return [[start, *text] for text in texts], model.tokens([question(task.params["prompt.classes"])], special=False)[0]


def _drawn_tokens(text: Tokens, count: int, node: int) -> np.ndarray:
    """Places in the text, each as likely as one over its token's count there. That stands in for the loss's weights."""
    if len(text) == 1:
        return np.zeros(count, dtype=int)
    _, kinds, counts = np.unique(text[1:], return_inverse=True, return_counts=True)
    return 1 + np.random.default_rng(node).choice(len(kinds), count, p=1 / counts[kinds] / len(counts))


def _states_at(model: LanguageModel, rows: Sequence[Tokens], places: np.ndarray) -> Tensor:
    """[n, k, D], at places [n, k] that count from each row's end."""

    def of_batch(batch: list[int]) -> Tensor:
        states = decoder_states(model, [rows[number] for number in batch])
        return states[torch.arange(len(batch))[:, None], torch.from_numpy(places[batch]).clamp(min=-states.shape[1])]

    return model.in_batches(rows, of_batch)
