"""Ingot, through `ingot.Generator`."""

import ingot
import numpy as np

from bench.generation.runtimes import worker


class Ingot:
    def __init__(
        self, path: str, threads: int, sequences: int, tokens: int, layout: dict[str, int]
    ) -> None:
        """`layout` is what `ingot inspect` says of the bundle's KV cache."""
        self._model = ingot.load(path, threads=threads)
        self._layout = layout
        cache_bytes = sequences * self._blocks(tokens) * layout["block_bytes"]
        self._generator = ingot.Generator(self._model, threads, cache_bytes, speculation=0)
        self._sequences: list[list[int]] = []

    def describe(self) -> str:
        return f"ingot {ingot.__version__}"

    def clear(self) -> None:
        self._sequences = []

    def read(self, prompts: list[list[int]]) -> None:
        self._sequences = prompts
        self._extend(1, cached=0)

    def decode(self, steps: int) -> None:
        """The cache holds the whole blocks that `read` left, so these requests go on from there."""
        block = self._layout["block_tokens"]
        self._extend(steps, cached=sum((len(x) - 1) // block * block for x in self._sequences))

    def logits(self, tokens: list[int]) -> worker.Logits:
        """Calls the bundle as formats/manifest/generation_abi.h describes."""
        blocks, positions = self._blocks(len(tokens)), np.arange(len(tokens))
        padding = -blocks % self._layout["table_alignment"]
        inputs = {
            "tokens": np.array(tokens),
            "positions": positions,
            "table_starts": np.zeros_like(positions),
            "block_table": np.pad(np.arange(blocks), (0, padding), "edge"),
            "wanted": positions,
            "pool": np.empty((blocks, 0), np.uint8),
        }
        return np.asarray(ingot.Context(self._model).run(inputs)["logits"])

    def _blocks(self, tokens: int) -> int:
        return -(-tokens // self._layout["block_tokens"])

    def _extend(self, count: int, cached: int) -> None:
        before = self._generator.statistics().cached_tokens
        results = self._generator.generate(
            self._sequences, max_tokens=count, temperature=0, ignore_eos=True
        )
        found = self._generator.statistics().cached_tokens - before
        if found != cached:
            raise RuntimeError(f"{found} tokens came from the cache, and {cached} should have")
        self._sequences = [
            [*sequence, *result.tokens]
            for sequence, result in zip(self._sequences, results, strict=True)
        ]


if __name__ == "__main__":
    worker.serve(Ingot)
