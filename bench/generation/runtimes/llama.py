"""llama.cpp, through its C API."""

import logging
import os
import re

import llama_cpp
import numpy as np

from bench.generation.runtimes import worker

logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)


class LlamaCpp:
    def __init__(
        self,
        path: str,
        threads: int,
        sequences: int,
        tokens: int,
        flash_attention: bool,
        cache: str,
    ) -> None:
        llama_cpp.llama_backend_init()
        loading = llama_cpp.llama_model_default_params()
        # It repacks the weights for the processor. A mapped file would stay resident beside them.
        loading.load_mode = llama_cpp.LLAMA_LOAD_MODE_NONE
        model = llama_cpp.llama_model_load_from_file(os.fsencode(path), loading)
        if not model:
            raise RuntimeError(f"llama.cpp cannot load {path}")
        self._vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx = settings.n_batch = sequences * tokens
        settings.n_seq_max = sequences
        settings.n_threads = settings.n_threads_batch = threads
        settings.flash_attn_type = int(flash_attention)
        settings.type_k = settings.type_v = getattr(llama_cpp, f"GGML_TYPE_{cache.upper()}")
        self._context = llama_cpp.llama_init_from_model(model, settings)
        self._batch = llama_cpp.llama_batch_init(sequences * tokens, 0, 1)
        self._next: list[list[int]] = []
        self._length = 0

    def describe(self) -> str:
        features = re.findall(r"(\w+) = 1", llama_cpp.llama_print_system_info().decode())
        return f"llama-cpp-python {llama_cpp.__version__}, built with {' '.join(features)}"

    def clear(self) -> None:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self._context), False)
        self._length = 0

    def read(self, prompts: list[list[int]]) -> None:
        self._next = prompts
        self.decode(1)

    def decode(self, steps: int) -> None:
        for _ in range(steps):
            self._next = self._run(self._next, wanted=1).argmax(1)[:, None].tolist()

    def logits(self, tokens: list[int]) -> worker.Logits:
        return self._run([tokens], wanted=len(tokens))

    def _run(self, rows: list[list[int]], wanted: int) -> worker.Logits:
        """Appends a row to each sequence. Returns the logits of the last `wanted` of each row."""
        batch, width = self._batch, len(rows[0])
        batch.n_tokens = len(rows) * width
        for index in range(batch.n_tokens):
            sequence, column = divmod(index, width)
            batch.token[index] = rows[sequence][column]
            batch.pos[index] = self._length + column
            batch.n_seq_id[index] = 1
            batch.seq_id[index][0] = sequence
            batch.logits[index] = column >= width - wanted
        if status := llama_cpp.llama_decode(self._context, batch):
            raise RuntimeError(f"llama_decode returned {status}")
        self._length += width
        shape = (len(rows) * wanted, self._vocabulary)
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits(self._context), shape)


if __name__ == "__main__":
    worker.serve(LlamaCpp)
