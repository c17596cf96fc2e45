"""The pause between attempts, with client-go's figures."""

import asyncio
import random

RESET_AFTER = 120


class Backoff:
    def __init__(self, initial: float, maximum: float) -> None:
        self._initial = self._next = min(initial, maximum)
        self._maximum = maximum
        self._last_attempt = 0.0

    async def wait(self, at_least: float = 0) -> None:
        loop = asyncio.get_running_loop()
        if loop.time() - self._last_attempt >= RESET_AFTER:
            self._next = self._initial
        pause, self._next = self._next, min(2 * self._next, self._maximum)
        await asyncio.sleep(max(at_least, pause * random.uniform(1, 2)))
        self._last_attempt = loop.time()
