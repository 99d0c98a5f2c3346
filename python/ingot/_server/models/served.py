"""The models by name. Each admits a bounded number of requests, and outlives a lost rank."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ... import DeadlineError
from .. import metrics
from ..errors import RequestError, bad_request, overloaded, quoted
from ..offload import give_way_to_the_loop
from ..options import Options
from .loaded import Decoder, Predictor, load_bundle

_FIRST_RETRY_SECONDS = 1
_LAST_RETRY_SECONDS = 30

_log = logging.getLogger("ingot")


class ServedModel:
    def __init__(self, bundle: Path, options: Options) -> None:
        self.name = bundle.stem
        self.created = int(time.time())
        self._bundle = bundle
        self._options = options
        # All of the model's threads and ranks descend from this one, and inherit its priority.
        self._loader = ThreadPoolExecutor(1, "ingot-loader", give_way_to_the_loop)
        self._loaded: Decoder | Predictor | None
        self._loaded = self._loader.submit(load_bundle, bundle, options).result()
        self._recovery: asyncio.Task[None] | None = None
        self._trouble = ""
        self._unfinished = 0
        self._reloads = metrics.RELOADS.labels(self.name)
        metrics.UNFINISHED.labels(self.name).set_function(lambda: self._unfinished)
        metrics.READY.labels(self.name).set_function(lambda: self.is_ready)

    @property
    def is_ready(self) -> bool:
        return self._loaded is not None

    @property
    def loaded(self) -> Decoder | Predictor:
        if self._loaded is None:
            raise RequestError(503, f"model '{self.name}' is being loaded again: {self._trouble}")
        return self._loaded

    @contextlib.contextmanager
    def admit(self, places: int = 1) -> Iterator[Decoder | Predictor]:
        """Holds places in the queue for as long as a request uses the model."""
        loaded, most = self.loaded, self._options.max_queue
        if places > most:
            raise bad_request(f"the request asks for {places} choices, and the limit is {most}")
        if self._unfinished + places > most:
            raise overloaded(f"the queue of model '{self.name}' is full, at {most} requests")
        self._unfinished += places
        try:
            yield loaded
        except DeadlineError as error:
            if loaded is self._loaded:
                self._loaded, self._trouble = None, str(error)
                self._recovery = asyncio.create_task(self._recover(loaded))
            raise
        finally:
            self._unfinished -= places

    async def close(self) -> None:
        """The model's threads report to the event loop, so they must end while that runs."""
        if self._recovery is not None:
            self._recovery.cancel()
        await asyncio.to_thread(self._loader.shutdown)
        if self._loaded is not None:
            await asyncio.to_thread(self._loaded.close)

    async def _recover(self, broken: Decoder | Predictor) -> None:
        _log.error("loading model '%s' again: %s", self.name, self._trouble)
        loop = asyncio.get_running_loop()
        await loop.run_in_executor(self._loader, broken.close)
        del broken
        pause = _FIRST_RETRY_SECONDS
        while self._loaded is None:
            try:
                self._loaded = await loop.run_in_executor(
                    self._loader, load_bundle, self._bundle, self._options
                )
            except Exception as error:
                self._trouble = str(error)
                _log.error("cannot load model '%s', and will try again: %s", self.name, error)
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LAST_RETRY_SECONDS)
        self._reloads.inc()
        _log.info("model '%s' is ready again", self.name)


class Models(dict[str, ServedModel]):
    def __missing__(self, name: str) -> ServedModel:
        message = f"there is no model {quoted(name)}; this server has {', '.join(map(repr, self))}"
        raise RequestError(404, message, "model_not_found", "model")
