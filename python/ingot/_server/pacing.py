"""Keeps each round of the event loop short.

A round runs all that is ready, which after a batch is dozens of requests, and a new connection
needs five rounds to get its answer. So requests take turns, a few in each round. Health checks
need no turn, and so pass the others.
"""

import asyncio
import collections

_TURNS_A_ROUND = 4


class _Pacer:
    def __init__(self) -> None:
        self._waiting: collections.deque[asyncio.Future[None]] = collections.deque()
        self._taken = 0

    async def take_turn(self) -> None:
        loop = asyncio.get_running_loop()
        if self._taken == 0:
            loop.call_soon(self._start_round)
        if self._taken < _TURNS_A_ROUND:
            self._taken += 1
        else:
            self._waiting.append(turn := loop.create_future())
            await turn

    def _start_round(self) -> None:
        self._taken = 0
        while self._waiting and self._taken < _TURNS_A_ROUND:
            if not (turn := self._waiting.popleft()).cancelled():
                turn.set_result(None)
                self._taken += 1
        if self._taken > 0:
            asyncio.get_running_loop().call_soon(self._start_round)


take_turn = _Pacer().take_turn
