"""Keeps Python's full collections out of busy times.

With a full queue one stops the event loop for a fifth of a second. Requests leave next to no
cycles behind, so it can wait for a quiet moment.
"""

import asyncio
import gc
import sys
from collections.abc import Sized

_PERIOD_SECONDS = 10
_FEW_CONNECTIONS = 100
# Far more objects than full queues have, so only a heap of cycles gets here.
_MOST_NEW_BLOCKS = 2_000_000


async def collect_when_quiet(connections: Sized) -> None:
    gc.set_threshold(700, 2, 2**30)
    blocks = sys.getallocatedblocks()
    while True:
        await asyncio.sleep(_PERIOD_SECONDS)
        has_piled_up = sys.getallocatedblocks() > blocks + _MOST_NEW_BLOCKS
        if has_piled_up or len(connections) <= _FEW_CONNECTIONS:
            gc.collect()
            blocks = sys.getallocatedblocks()
