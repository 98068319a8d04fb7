"""One vector for a text, from a model's states."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dglmodels.language.models import ENCODER, LanguageModel, Tokens, frozen_model
from dglmodels.spec.output import Output
from dglmodels.task import Task


def pool_texts(task: Task) -> Output:
    texts = [task.texts[node] for node in task.own_nodes(len(task.texts))]
    return Output(tensors={"states": pooled(task, texts)})


def pooled(task: Task, texts: Sequence[str]) -> Tensor:
    """By the task's frozen encoder, [n, levels, D]."""
    model = frozen_model(task, "encoder", ENCODER)
    return mean_states(model, model.tokens(texts, task.params["encoder.tokens"]), task.params["encoder.levels"])


def mean_states(model: LanguageModel, rows: Sequence[Tokens], levels: int) -> Tensor:
    """Each text's mean over its tokens at evenly spaced layers, the last one last: [n, levels, D]."""

    def of_batch(batch: list[int]) -> Tensor:
        ids, mask = model.padded([rows[number] for number in batch])
        layers = model.network(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
        chosen = np.linspace(len(layers) - 1, 0, levels).round().astype(int)[::-1]
        shares = (mask / mask.sum(1, keepdim=True))[:, :, None]
        return torch.stack([(layers[layer] * shares).sum(1) for layer in chosen], 1)

    return model.in_batches(rows, of_batch)


def first_states(model: LanguageModel, rows: Sequence[Tokens]) -> Tensor:
    """An encoder's last state of each text's first token, [B, D]."""
    ids, mask = model.padded(rows)
    states: Tensor = model.network(input_ids=ids, attention_mask=mask).last_hidden_state[:, 0]
    return states.float()


def decoder_states(model: LanguageModel, rows: Sequence[Tokens], prefix: Tensor | None = None) -> Tensor:
    """A decoder's last states [B, L, D]. Every text ends at the last place."""
    states: Tensor = model.network.base_model(**decoder_inputs(model, rows, prefix), use_cache=False).last_hidden_state
    return states


def decoder_inputs(model: LanguageModel, rows: Sequence[Tokens], prefix: Tensor | None) -> dict[str, Tensor]:
    """`prefix` [B, k, D] holds embeddings that come before the tokens."""
    ids, mask = model.padded(rows, on_the_left=True)
    embeddings = model.network.get_input_embeddings()(ids)
    if prefix is not None:
        embeddings = torch.cat([prefix.to(embeddings.dtype), embeddings], 1)
        mask = torch.cat([mask.new_ones(prefix.shape[:2]), mask], 1)
        model.check_length(mask.shape[1])
    return {"inputs_embeds": embeddings, "attention_mask": mask, "position_ids": (mask.cumsum(1) - 1).clamp(min=0)}
