"""Long work on the event loop, cut up so that health checks and probes run in between."""

import asyncio
import time
from collections.abc import Iterable

SLICE = 0.02
# A request takes several turns of the loop from its connection to its answer. With no pause, each would cost a slice.
PAUSE = 0.001


async def in_slices(steps: Iterable[object]) -> None:
    due = time.monotonic() + SLICE
    for _ in steps:
        if time.monotonic() >= due:
            await asyncio.sleep(PAUSE)
            due = time.monotonic() + SLICE
