"""One bundle in memory, with what runs it."""

from pathlib import Path

from ... import BadInputError, Context, Generator, Model, _command, load
from .. import metrics
from ..options import Options
from .batching import Batcher
from .calls import StatefulCalls, StatelessCalls
from .encoder import Encoder


def _input_sizes(bundle: Path, model: Model) -> dict[str, list[range]]:
    """The sizes that each axis of each input may have, as far as its bounds say."""
    symbols = _command.call("inspect", bundle, [], None)["symbols"]
    bounds = {each["name"]: range(each["min"], each["max"] + 1) for each in symbols}
    return {
        port.name: [
            range(size, size + 1) if isinstance(size, int) else bounds.get(size, range(2**31))
            for size in port.shape
        ]
        for port in model.inputs
    }


def _joinable_sizes(model: Model, sizes: dict[str, list[range]], most: int) -> range:
    if not model.has_independent_samples:
        return range(0)
    batches = [range(1, most + 1), *(axes[0] for axes in sizes.values())]
    return range(max(each.start for each in batches), min(each.stop for each in batches))


def _start_batcher(model: Model, threads: int) -> Batcher:
    if model.states:
        return Batcher([model])
    at_once, cores = model._native.concurrency(threads), model._native.concurrency(1)
    # Contexts of their own would repeat one another's random numbers, which this proof rules out.
    if model.has_independent_samples and threads == 0 and at_once == 1 and cores > 1:
        return Batcher([Context(model, threads=1) for _ in range(cores)], whole=model)
    return Batcher([model] * at_once)


class Decoder:
    """A generation bundle, which its engine batches."""

    def __init__(self, name: str, model: Model, options: Options) -> None:
        self._name = name
        self.has_tokenizer = "tokenizer.json" in model.files
        self.generator = metrics.ENGINES.by_model[name] = Generator(
            model,
            options.threads,
            options.cache_memory,
            max_sequences=options.max_sequences,
            speculation=options.speculation,
        )

    def describe(self) -> str:
        return f"generates, with a context of {self.generator.context} tokens"

    def close(self) -> None:
        del metrics.ENGINES.by_model[self._name]
        self.generator.close()


class Predictor:
    """Any other bundle. A training bundle runs its `predict`."""

    def __init__(self, bundle: Path, model: Model, options: Options) -> None:
        self.model = model
        sizes = _input_sizes(bundle, model)
        joinable = _joinable_sizes(model, sizes, options.max_batch)
        self.calls = (
            StatefulCalls(model, options) if model.states else StatelessCalls(bundle.stem, joinable)
        )
        self.encoder: Encoder | None = None
        self.why_no_embeddings = ""
        try:
            self.encoder = Encoder(bundle.stem, model, sizes, options)
        except BadInputError as reason:
            self.why_no_embeddings = str(reason)
        self.batcher = _start_batcher(model, options.threads)

    def describe(self) -> str:
        joins = self.model.has_independent_samples
        text = "takes tensors" if self.encoder is None else "embeds texts and takes tensors"
        text += ", in batches" if joins else ", one request at a time"
        if self.encoder is None and "tokenizer.json" in self.model.files:
            text += f"; it gives no embeddings, since {self.why_no_embeddings}"
        return text

    def close(self) -> None:
        self.batcher.close()


def load_bundle(bundle: Path, options: Options) -> Decoder | Predictor:
    model = load(bundle, threads=options.threads, device=options.device, weights=options.weights)
    if model.generates:
        return Decoder(bundle.stem, model, options)
    return Predictor(bundle, model, options)
