from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.errors import DataError
from dglmodels.language.models import LanguageModel, Tokens


class GraphFormer(nn.Module):
    """A node's sequence has an extra slot. Before every layer but the first, attention over its group fills that.

    The query is the node's first-token state, and the keys and values are those of the node and its neighbours. The
    slot comes last, so that no token's position moves; attention does not tell that from a slot that comes first.
    """

    def __init__(self, model: LanguageModel) -> None:
        super().__init__()
        self._model, self.network = model, model.network
        config = model.network.config
        self.attention = nn.MultiheadAttention(model.width, config.num_attention_heads, batch_first=True).to(
            model.device
        )
        stacks = [each for each in self.network.base_model.modules() if isinstance(each, nn.ModuleList)]
        self._layers = next((list(stack) for stack in stacks if len(stack) == config.num_hidden_layers), [])
        if not self._layers or model.tokenizer.mask_token_id is None:
            raise DataError(
                f"PATTON needs an encoder like BERT, with a mask token and one stack of layers, unlike {model.name}"
            )

    def forward(self, groups: Sequence[Sequence[Tokens]]) -> Tensor:
        """Each node's first-token state [B, D]. A group has the node's tokens, and then its neighbours'."""
        return self._read(groups, self.network.base_model)[0]

    def with_masked_tokens(
        self, groups: Sequence[Sequence[Tokens]], places: tuple[Tensor, Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Also the logits [n, V] at some nodes' places. The vocabulary's product is spared all other tokens."""
        head = self.network.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, inputs: inputs[0][places]):
            states, outputs = self._read(groups, self.network)
        return states, outputs.logits.float()

    def _read(self, groups: Sequence[Sequence[Tokens]], network: nn.Module) -> tuple[Tensor, Any]:
        count, sizes = len(groups), np.array([len(group) - 1 for group in groups])
        ids, mask = self._model.padded(
            [*(group[0] for group in groups), *(row for group in groups for row in group[1:])]
        )
        # There is one more column of padding, so that the library always makes a mask.
        ids, mask = F.pad(ids, (0, 2), value=self._model.filler), F.pad(mask, (0, 2))
        mask[:count, -1] = 1
        ranks = np.arange(sizes.max())
        rows = np.c_[np.arange(count), count + (sizes.cumsum() - sizes)[:, None] + ranks].clip(max=len(ids) - 1)
        members = torch.from_numpy(rows).to(ids.device)
        is_absent = torch.from_numpy(np.c_[np.zeros(count, bool), ranks >= sizes[:, None]]).to(ids.device)
        last_states: list[Tensor] = []

        def close_slot(layer: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
            h, open_mask, *rest = inputs
            return h, torch.cat([open_mask[..., :-1], open_mask[..., -2:-1]], -1), *rest

        def fill_slot(layer: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
            h, *rest = inputs
            firsts, h = h[:, 0][members], h.clone()
            h[:count, -1] = self.attention(firsts[:, :1], firsts, firsts, is_absent, need_weights=False)[0][:, 0]
            return h, *rest

        with ExitStack() as hooks:
            for depth, layer in enumerate(self._layers):
                hooks.enter_context(layer.register_forward_pre_hook(fill_slot if depth else close_slot))
            keep = self.network.base_model.register_forward_hook(lambda _, inputs, found: last_states.append(found[0]))
            hooks.enter_context(keep)
            outputs = network(input_ids=ids, attention_mask=mask)
        return last_states[0][:count, 0].float(), outputs
