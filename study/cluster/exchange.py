"""The actor through which parcels reach workers and records come back.

Tune keeps every trial's config and results for good, so they hold ids only, and the tensors travel here.
"""

from __future__ import annotations

import asyncio
from collections import defaultdict
from typing import Any


class Exchange:
    def __init__(self) -> None:
        self._posted: dict[str, asyncio.Queue[Any]] = defaultdict(asyncio.Queue)
        self._messages: list[tuple[str, Any]] = []

    async def post(self, trial: str, item: Any) -> None:
        self._posted[trial].put_nowait(item)

    async def take(self, trial: str) -> Any:
        return await self._posted[trial].get()

    async def send(self, trial: str, messages: list[Any]) -> None:
        self._messages += [(trial, message) for message in messages]

    async def collect(self) -> list[tuple[str, Any]]:
        messages, self._messages = self._messages, []
        return messages
