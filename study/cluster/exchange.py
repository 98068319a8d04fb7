"""The actor through which packs reach workers and results come back.

Tune keeps every trial's config and results for good, so they hold ids only, and the tensors travel here.
"""

from __future__ import annotations

import asyncio
from collections import defaultdict
from typing import Any


class Exchange:
    def __init__(self) -> None:
        self._orders: dict[str, asyncio.Queue[Any]] = defaultdict(asyncio.Queue)
        self._messages: list[tuple[str, Any]] = []

    async def post(self, trial: str, order: Any) -> None:
        self._orders[trial].put_nowait(order)

    async def take(self, trial: str) -> Any:
        return await self._orders[trial].get()

    async def send(self, trial: str, messages: list[Any]) -> None:
        self._messages += [(trial, message) for message in messages]

    async def collect(self) -> list[tuple[str, Any]]:
        messages, self._messages = self._messages, []
        return messages
