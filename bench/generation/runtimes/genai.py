"""ONNX Runtime GenAI, through its Generator."""

import json
from typing import Any

import numpy as np
import onnxruntime_genai

from bench.generation.runtimes import worker


class GenAi:
    def __init__(
        self, path: str, threads: int, sequences: int, tokens: int, chunk: int = 0
    ) -> None:
        onnxruntime_genai.disable_telemetry_events()
        config = onnxruntime_genai.Config(path)
        session = {"intra_op_num_threads": threads}
        config.overlay(json.dumps({"model": {"decoder": {"session_options": session}}}))
        self._model = onnxruntime_genai.Model(config)
        self._parameters = onnxruntime_genai.GeneratorParams(self._model)
        self._parameters.set_search_options(
            batch_size=sequences,
            min_length=tokens,  # No sequence ends early.
            max_length=tokens,
            do_sample=False,
            past_present_share_buffer=True,
            chunk_size=chunk if sequences == 1 else 0,  # It cannot read a batch in chunks.
        )
        self._generator: Any = None

    def describe(self) -> str:
        return f"onnxruntime-genai {onnxruntime_genai.__version__}"

    def clear(self) -> None:
        self._generator = None  # Or two KV caches would be resident at once.
        self._generator = onnxruntime_genai.Generator(self._model, self._parameters)

    def read(self, prompts: list[list[int]]) -> None:
        self._generator.append_tokens(np.array(prompts, np.int32))
        self._generator.generate_next_token()

    def decode(self, steps: int) -> None:
        for _ in range(steps):
            self._generator.generate_next_token()

    def logits(self, tokens: list[int]) -> worker.Logits:
        self._generator.append_tokens(np.array([tokens], np.int32))
        return np.asarray(self._generator.get_output("logits")[0])


if __name__ == "__main__":
    worker.serve(GenAi)
