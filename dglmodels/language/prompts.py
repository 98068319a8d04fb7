"""The wording that the methods' prompts share, and texts as tensors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dglmodels.language.models import LanguageModel, Tokens
from dglmodels.nn.weights import Weights

TITLE_TOKENS = 16
"""A neighbour is shown by the start of its text."""


def question(classes: Sequence[str]) -> str:
    return f"\nQuestion: Which of these categories does the text belong to: {', '.join(classes)}?\nAnswer:"


def asked(model: LanguageModel, prompts: Sequence[str]) -> list[Tokens]:
    """For a model that is not tuned here: as a user's turn, if it was trained on chats."""
    if not model.tokenizer.chat_template:
        return model.tokens(prompts)
    chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
    return model.tokens(
        model.tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True), special=False
    )


def as_tensors(texts: Sequence[str]) -> dict[str, Tensor]:
    """In a form that shards can be joined in."""
    encoded = [text.encode() for text in texts]
    lengths = torch.tensor([len(text) for text in encoded], dtype=torch.long)
    return {"utf8": torch.from_numpy(np.frombuffer(b"".join(encoded), np.uint8).copy()), "lengths": lengths}


def as_texts(tensors: Weights) -> list[str]:
    content, ends = tensors["utf8"].cpu().numpy().tobytes(), tensors["lengths"].cumsum(0).tolist()
    return [content[start:end].decode() for start, end in zip([0, *ends], ends)]
