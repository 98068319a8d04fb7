"""The decoder learns to name the training nodes' classes. No prompt holds a neighbour's label."""

from __future__ import annotations

import warnings

import numpy as np
from torch import Tensor, nn

from dglmodels.language.answers import answer_loss, answer_tokens
from dglmodels.language.models import DECODER, LanguageModel
from dglmodels.language.neighbours import Surroundings
from dglmodels.language.pooling import decoder_states
from dglmodels.language.prompts import TITLE_TOKENS, question
from dglmodels.language.tuning import Tuning, tune
from dglmodels.spec.output import Output
from dglmodels.task import Task

HOPS = 2


def teach(task: Task) -> Output:
    """Stores `features` [training nodes, HOPS + 1, D]."""
    model = LanguageModel(task.params["decoder.model"], DECODER, task.device, task.pack.runtime.precision.dtype)
    task.pack.members.seed_globally("weights")
    adapters, (nodes, y) = _add_lora(model, task.params["teacher.rank"]), task.train
    rows = model.tokens([prompt for node in nodes.tolist() for prompt in prompts(task, model, node)])
    names = answer_tokens(model, task.params["prompt.classes"])
    answers = [names[label] for label in y.tolist() for _ in range(HOPS + 1)]

    def loss_of(batch: np.ndarray) -> Tensor:
        return answer_loss(model, [rows[number] for number in batch], [answers[number] for number in batch])

    history = tune(task, adapters, loss_of, len(rows), Tuning.of(task, "teacher"))
    features = model.in_batches(
        rows, lambda batch: decoder_states(model, [rows[number] for number in batch])[:, -1].float()
    )
    return history.as_output({"features": features.unflatten(0, (len(nodes), HOPS + 1))})


def prompts(task: Task, model: LanguageModel, node: int) -> list[str]:
    """For each number of hops from 0."""
    text, asking = (
        model.shortened(task.texts[node], task.params["decoder.tokens"]),
        question(task.params["prompt.classes"]),
    )
    found = [text + asking]
    for distance, ring in enumerate(Surroundings(task).rings(node, HOPS, task.params["teacher.neighbours"]), 1):
        titles = "; ".join(model.shortened(task.texts[other], TITLE_TOKENS) for other in ring.tolist())
        found.append(f"{text}\nTexts at a distance of {distance}: {titles or 'none'}{asking}")
    return found


def _add_lora(model: LanguageModel, rank: int) -> nn.Module:
    """Returns the new weights alone, in float32, so that a checkpoint does not hold the decoder."""
    from peft import LoraConfig, get_peft_model

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about GPT-2's transposed weights
        get_peft_model(model.network, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear"))
    return nn.ParameterList(weight for weight in model.network.parameters() if weight.requires_grad)
