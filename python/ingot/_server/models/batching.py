"""A model's queue, and the threads that serve it.

No request waits for company. A thread that comes free takes the oldest, with whatever else is
waiting and may join it, so batches grow by themselves as the load does.

A batch normally has all cores, which gives the least latency. Where enough are waiting, each gets
one core instead. That gives more throughput: no thread then waits for another that the event loop
has displaced.
"""

import asyncio
import itertools
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from ... import Cancellation, Context, DeadlineError, Error, Model
from ..errors import RequestError
from ..pacing import take_turn

Item = TypeVar("Item", contravariant=True)
Result = TypeVar("Result", covariant=True)

# How far into the queue a thread looks for companions.
_WINDOW = 256


Runner = Model | Context


class Work(Protocol[Item, Result]):
    def choose(self, waiting: Sequence[Item]) -> Sequence[int]:
        """The positions of those that make the next batch. The first must be among them."""

    def run(
        self, batch: Sequence[Item], runner: Runner, cancellation: Cancellation
    ) -> Sequence[Result]: ...


@dataclass(eq=False)
class _Job:
    work: Work[Any, Any]
    item: Any
    outcome: asyncio.Future[Any]
    batch: "_Batch | None" = None


@dataclass(eq=False)
class _Batch:
    runner: Runner
    wanted: int  # How many of its jobs somebody still waits for.
    cancellation: Cancellation = field(default_factory=Cancellation)


def _outcomes(jobs: list[_Job], batch: _Batch) -> Sequence[Any]:
    """A result or an exception for each. A batch that fails is halved until the fault is alone."""
    try:
        return jobs[0].work.run([job.item for job in jobs], batch.runner, batch.cancellation)
    except (Error, RequestError) as error:
        if len(jobs) == 1 or isinstance(error, DeadlineError):
            # Its frames would keep the batch in a cycle.
            return [error.with_traceback(None)] * len(jobs)
    except Exception as error:
        if len(jobs) == 1:
            return [error]
    half = len(jobs) // 2
    return [*_outcomes(jobs[:half], batch), *_outcomes(jobs[half:], batch)]


def _deliver(jobs: list[_Job], outcomes: Sequence[Any]) -> None:
    for job, outcome in zip(jobs, outcomes, strict=True):
        if not job.outcome.done():
            job.outcome.set_result(outcome)


class Batcher:
    def __init__(self, parts: Sequence[Runner], whole: Runner | None = None) -> None:
        """The `parts` run side by side. `whole` has all of their cores, and so runs alone."""
        self._whole = whole
        self._parts = self._idle_parts = len(parts)
        self._waiting: dict[_Job, None] = {}  # In order of arrival.
        self._changed = threading.Condition()
        self._is_closed = False
        self._threads = [
            threading.Thread(target=self._serve, args=[part], name="ingot-batches", daemon=True)
            for part in parts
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
            self._changed.notify()
        try:
            results = [await self._result(job) for job in jobs]
        except BaseException:
            self._withdraw(jobs)
            raise
        await take_turn()
        return results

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

    def _serve(self, part: Runner) -> None:
        while self._serve_one_batch(part):
            pass

    def _serve_one_batch(self, part: Runner) -> bool:
        with self._changed:
            while not (taken := self._take(part)):
                if self._is_closed and not self._waiting:
                    self._changed.notify()
                    return False
                self._changed.wait()
            jobs, batch, occupied = taken
            self._idle_parts -= occupied
            if self._waiting and self._idle_parts:
                self._changed.notify()
        outcomes = _outcomes(jobs, batch)
        jobs[0].outcome.get_loop().call_soon_threadsafe(_deliver, jobs, outcomes)
        with self._changed:
            self._idle_parts += occupied
        return True

    def _take(self, part: Runner) -> tuple[list[_Job], _Batch, int] | None:
        """The next batch, and how many parts it occupies, unless it has to wait."""
        if not (self._waiting and self._idle_parts):
            return None
        window = list(itertools.islice(self._waiting, _WINDOW))
        alike = [job for job in window if job.work is window[0].work]
        jobs = [alike[i] for i in window[0].work.choose([job.item for job in alike])]
        if self._whole is None or len(self._waiting) >= self._idle_parts * len(jobs):
            batch, occupied = _Batch(part, len(jobs)), 1
        elif self._idle_parts == self._parts:
            batch, occupied = _Batch(self._whole, len(jobs)), self._parts
        else:
            return None
        for job in jobs:
            job.batch = batch
            del self._waiting[job]
        return jobs, batch, occupied
