"""What a model answers to prompts: how it ranks the class names, what it writes, and its loss on a given answer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.language.models import LanguageModel, Tokens
from dglmodels.language.pooling import decoder_inputs, decoder_states


def answer_tokens(model: LanguageModel, answers: Sequence[str]) -> list[Tokens]:
    """A decoder-only model goes on from its prompt's last word."""
    return model.tokens([answer if model.is_encoder_decoder else f" {answer}" for answer in answers], special=False)


def answer_loss(
    model: LanguageModel, prompts: Sequence[Tokens], answers: Sequence[Tokens], prefix: Tensor | None = None
) -> Tensor:
    """A decoder's mean cross-entropy on the answers' tokens alone."""
    targets, counts = model.padded(answers, on_the_left=True)
    rows = [prompt + answer[:-1] for prompt, answer in zip(prompts, answers)]
    states = decoder_states(model, rows, prefix)[:, -targets.shape[1] :]
    logits = model.network.get_output_embeddings()(states).float()
    return (F.cross_entropy(logits.mT, targets, reduction="none") * counts).sum() / counts.sum()


class Reading:
    """A model that has read some prompts. They are read once, however many answers are tried."""

    def __init__(self, model: LanguageModel, prompts: Sequence[Tokens], prefix: Tensor | None = None) -> None:
        self._model, network = model, model.network
        self._cache: Any = None
        self._fed = 0
        if model.is_encoder_decoder:
            ids, self._mask = model.padded(prompts)
            self._encoded = network.get_encoder()(input_ids=ids, attention_mask=self._mask)
            self._first = self._feed(ids.new_full((len(ids), 1), network.config.decoder_start_token_id))
        else:
            inputs = decoder_inputs(model, prompts, prefix)
            read = network.base_model(**inputs, use_cache=True)
            self._cache, self._mask = read.cache, inputs["attention_mask"]
            self._first = network.get_output_embeddings()(read.last_hidden_state[:, -1:]).float()

    def rank(self, names: Sequence[str]) -> Tensor:
        """The mean log-probability of each name's tokens, [B, C]."""
        first, scores = self._first.log_softmax(2), []
        for tokens in answer_tokens(self._model, names):
            name = torch.tensor(tokens, device=first.device).expand(len(first), -1)
            all_places = torch.cat([first, self._feed(name[:, :-1]).log_softmax(2)], 1) if len(tokens) > 1 else first
            scores.append(all_places.gather(2, name[:, :, None]).mean((1, 2)))
            self._rewind()
        return torch.stack(scores, 1)

    def explain(self, names: Sequence[str], most: int) -> list[str]:
        """Each answer starts with its class's name, and goes on greedily for at most so many tokens of reasons."""
        tokenizer = self._model.tokenizer
        answers = answer_tokens(self._model, [f"{name}. The reason is that" for name in names])
        ends, logits = [len(answer) + most for answer in answers], self._first
        for place in range(max(ends)):
            for row, token in enumerate(logits[:, -1].argmax(1).tolist()):
                if len(answers[row]) == place < ends[row] and token != tokenizer.eos_token_id:
                    answers[row].append(token)
            if all(len(answer) <= place for answer in answers):
                break
            latest = [[answer[min(place, len(answer) - 1)]] for answer in answers]
            logits = self._feed(torch.tensor(latest, device=logits.device))
        self._rewind()
        return [text.strip() for text in tokenizer.batch_decode(answers, skip_special_tokens=True)]

    def _feed(self, ids: Tensor) -> Tensor:
        """The logits [B, T, V] after each of some further tokens [B, T]."""
        network, is_first = self._model.network, self._cache is None
        if self._model.is_encoder_decoder:
            inputs = {"encoder_outputs": self._encoded, "attention_mask": self._mask, "decoder_input_ids": ids}
        else:
            mask = F.pad(self._mask, (0, self._fed + ids.shape[1]), value=1)
            self._model.check_length(mask.shape[1])
            inputs = {"input_ids": ids, "attention_mask": mask, "position_ids": mask.cumsum(1)[:, -ids.shape[1] :] - 1}
        outputs = network(**inputs, cache=self._cache, use_cache=True)
        self._cache = outputs.cache
        self._fed = 0 if is_first else self._fed + ids.shape[1]
        logits: Tensor = outputs.logits
        return logits.float()

    def _rewind(self) -> None:
        if self._fed:
            self._cache.crop(-self._fed)
        self._fed = 0
