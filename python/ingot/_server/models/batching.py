"""A model's queue, and the threads that serve it.

No request waits for company. A thread that comes free takes the oldest, with whatever else is
waiting and may join it, so batches grow by themselves as the load does.
"""

import asyncio
import itertools
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from ... import Cancellation, DeadlineError
from ..errors import RequestError

Item = TypeVar("Item", contravariant=True)
Result = TypeVar("Result", covariant=True)

# How far into the queue a thread looks for companions.
_WINDOW = 256


class Work(Protocol[Item, Result]):
    def choose(self, waiting: Sequence[Item]) -> Sequence[int]:
        """The positions of those that make the next batch. The first must be among them."""

    def run(self, batch: Sequence[Item], cancellation: Cancellation) -> Sequence[Result]: ...


@dataclass(eq=False)
class _Job:
    work: Work[Any, Any]
    item: Any
    outcome: asyncio.Future[Any]
    batch: "_Batch | None" = None


@dataclass(eq=False)
class _Batch:
    wanted: int  # How many of its jobs somebody still waits for.
    cancellation: Cancellation = field(default_factory=Cancellation)


def _outcomes(jobs: list[_Job], cancellation: Cancellation) -> Sequence[Any]:
    """A result or an exception for each. A batch that fails is halved until the fault is alone."""
    try:
        return jobs[0].work.run([job.item for job in jobs], cancellation)
    except Exception as error:
        if len(jobs) == 1 or isinstance(error, DeadlineError):
            return [error] * len(jobs)
    half = len(jobs) // 2
    return [*_outcomes(jobs[:half], cancellation), *_outcomes(jobs[half:], cancellation)]


def _deliver(jobs: list[_Job], outcomes: Sequence[Any]) -> None:
    for job, outcome in zip(jobs, outcomes, strict=True):
        if not job.outcome.done():
            job.outcome.set_result(outcome)


class Batcher:
    def __init__(self, workers: int) -> None:
        self._waiting: dict[_Job, None] = {}  # In order of arrival.
        self._changed = threading.Condition()
        self._is_closed = False
        self._threads = [
            threading.Thread(target=self._serve, name="ingot-batches", daemon=True)
            for _ in range(workers)
        ]
        for thread in self._threads:
            thread.start()

    async def run(self, work: Work[Item, Result], items: Sequence[Item]) -> list[Result]:
        loop = asyncio.get_running_loop()
        jobs = [_Job(work, item, loop.create_future()) for item in items]
        with self._changed:
            if self._is_closed:
                raise RequestError(503, "the model has been unloaded")
            self._waiting.update(dict.fromkeys(jobs))
            self._changed.notify(len(jobs))
        try:
            return [await self._result(job) for job in jobs]
        except BaseException:
            self._withdraw(jobs)
            raise

    def close(self) -> None:
        """Returns when the queue is empty."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    @staticmethod
    async def _result(job: _Job) -> Any:
        outcome = await job.outcome
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _withdraw(self, jobs: list[_Job]) -> None:
        with self._changed:
            for job in jobs:
                self._waiting.pop(job, None)
                job.outcome.cancel()
                if job.batch is not None:
                    job.batch.wanted -= 1
                    if job.batch.wanted == 0:
                        job.batch.cancellation.request()

    def _serve(self) -> None:
        while self._serve_one_batch():
            pass

    def _serve_one_batch(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closed)
            if not self._waiting:
                return False
            window = list(itertools.islice(self._waiting, _WINDOW))
            alike = [job for job in window if job.work is window[0].work]
            jobs = [alike[i] for i in window[0].work.choose([job.item for job in alike])]
            batch = _Batch(len(jobs))
            for job in jobs:
                job.batch = batch
                del self._waiting[job]
        outcomes = _outcomes(jobs, batch.cancellation)
        jobs[0].outcome.get_loop().call_soon_threadsafe(_deliver, jobs, outcomes)
        return True
