"""A pretrained model with its tokenizer."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dglmodels.errors import DataError
from dglmodels.nn.weights import Weights
from dglmodels.spec.params import ModelSource
from dglmodels.task import Task
from dglmodels.text_embedding import batches_by_length

Tokens = list[int]
ENCODER, MASKED, DECODER, GENERATOR = "encoder", "masked", "decoder", "generator"
"""A model's roles: its states alone; with a head for masked tokens; decoder-only; and that or an encoder-decoder."""


class LanguageModel:
    def __init__(self, source: ModelSource, role: str, device: torch.device, dtype: torch.dtype) -> None:
        self.name, self.device = source.name, device
        self.tokenizer, network = _load(source, role, dtype)
        self.network: Any = network.to(device).eval().requires_grad_(False)
        self.width: int = network.config.hidden_size
        self._limit = min(getattr(network.config, "max_position_embeddings", 1 << 30), self.tokenizer.model_max_length)
        if self.is_encoder_decoder:  # T5's positions are relative, and its tokenizer's limit is only advice
            self._limit = getattr(network.config, "max_position_embeddings", 1 << 30)

    @property
    def is_encoder_decoder(self) -> bool:
        return bool(self.network.config.is_encoder_decoder)

    def tokens(self, texts: Sequence[str], most: int | None = None, special: bool = True) -> list[Tokens]:
        """Cut to the `most`, if that is given. With the `special` tokens, no row is empty."""
        cut = {"truncation": True, "max_length": min(most, self._limit)} if most else {"verbose": False}
        rows: list[Tokens] = self.tokenizer(list(texts), add_special_tokens=special, **cut)["input_ids"]
        return [row or [self.filler] for row in rows] if special else rows

    def shortened(self, text: str, most: int) -> str:
        """Its first tokens, as they were spelt."""
        found = self.tokenizer(
            text, add_special_tokens=False, truncation=True, max_length=most, return_offsets_mapping=True
        )
        return text[: found["offset_mapping"][-1][1]] if found["input_ids"] else ""

    @property
    def filler(self) -> int:
        ids = self.tokenizer.pad_token_id, self.tokenizer.eos_token_id, 0
        return int(next(token for token in ids if token is not None))

    def padded(self, rows: Sequence[Tokens], on_the_left: bool = False) -> tuple[Tensor, Tensor]:
        """The ids [B, L], and a mask that is 1 where they are no padding."""
        length = max(map(len, rows))
        self.check_length(length)
        ids, mask = np.full((len(rows), length), self.filler), np.zeros((len(rows), length), dtype=np.int64)
        for number, row in enumerate(rows):
            places = slice(length - len(row), None) if on_the_left else slice(len(row))
            ids[number, places], mask[number, places] = row, 1
        return torch.from_numpy(ids).to(self.device), torch.from_numpy(mask).to(self.device)

    def check_length(self, tokens: int) -> None:
        if tokens > self._limit:
            raise DataError(
                f"a prompt has {tokens} tokens, and {self.name} takes {self._limit}. "
                "Lower the model's `tokens`, or shorten prompt.classes"
            )

    def in_batches(
        self, rows: Sequence[Tokens], compute: Callable[[list[int]], Tensor], is_writing: bool = False
    ) -> Tensor:
        """`compute` takes the numbers of some rows of like length. Its results come back in the rows' order."""
        # Writing reads all the weights for each token, so a CPU needs more rows at once to keep busy.
        scale = 4 if is_writing and self.device.type == "cpu" else 1
        batches = list(batches_by_length(np.array([ceil(len(row) / scale) for row in rows]), self.device))
        with torch.no_grad():
            results = torch.cat([compute(batch.tolist()) for batch in batches])
        return results[torch.from_numpy(np.argsort(np.concatenate(batches))).to(results.device)]

    def weights(self) -> dict[str, Tensor]:
        return {name: weight.detach().clone() for name, weight in self.network.named_parameters()}

    def changes_since(self, earlier: Weights) -> dict[str, Tensor]:
        """What tuning has added to the weights. Half precision suits that, and would round the weights too much."""
        return {name: (weight.detach() - earlier[name]).half() for name, weight in self.network.named_parameters()}

    def add(self, changes: Weights) -> None:
        for name, weight in self.network.named_parameters():
            weight.detach().add_(changes[name])


def frozen_model(task: Task, section: str, role: str) -> LanguageModel:
    """At the study's precision. A worker keeps it for its next task, so it must not be changed."""
    return _kept_model(task.params[f"{section}.model"], role, task.device, task.pack.runtime.precision.dtype)


_kept_model = lru_cache(maxsize=1)(LanguageModel)


def own_model(task: Task, section: str, role: str) -> LanguageModel:
    """In float32, to be tuned."""
    task.pack.members.seed_globally("missing weights")
    return LanguageModel(task.params[f"{section}.model"], role, task.device, torch.float32)


def at_precision(task: Task) -> AbstractContextManager[object]:
    """For a model whose weights are in float32."""
    dtype = task.pack.runtime.precision.dtype
    return torch.autocast(task.device.type, dtype, enabled=dtype != torch.float32)


def download(source: ModelSource) -> None:
    """Only the files that loading it reads."""
    if source.revision:
        _load(source, ENCODER, torch.bfloat16)


def _load(source: ModelSource, role: str, dtype: torch.dtype) -> tuple[Any, Any]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # it would list the unused weights of every checkpoint
    where: Any = {"revision": source.revision, "trust_remote_code": False}
    try:
        config = transformers.AutoConfig.from_pretrained(source.name, **where)
        if (
            role in (DECODER, GENERATOR)
            and type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
            and not config.is_encoder_decoder
        ):
            raise ValueError("it is an encoder, which writes no text")
        kinds: dict[str, Any] = {
            ENCODER: transformers.AutoModel,
            MASKED: transformers.AutoModelForMaskedLM,
            DECODER: transformers.AutoModelForCausalLM,
            GENERATOR: transformers.AutoModelForSeq2SeqLM
            if config.is_encoder_decoder
            else transformers.AutoModelForCausalLM,
        }
        network = kinds[role].from_pretrained(source.name, dtype=dtype, **where)
        tokenizer = transformers.AutoTokenizer.from_pretrained(source.name, **where)
    except (OSError, ValueError) as error:
        kind = "masked language model" if role == MASKED else role
        raise DataError(f"cannot load `{source.name}` as this method's {kind}: {str(error).splitlines()[0]}") from error
    return tokenizer, network.get_encoder() if role == ENCODER and config.is_encoder_decoder else network
