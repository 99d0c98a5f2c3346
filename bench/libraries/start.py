"""`python -m bench.libraries.start RUNTIME MODEL INPUTS` times the start of a program.

It prints the milliseconds that it takes to import the runtime, to create a session, and to get the
first result. Reading the inputs imports NumPy beforehand, unless they are lists.
"""

import importlib
import pickle
import sys
import time
from pathlib import Path


def main(runtime: str, model: str, inputs_file: str) -> None:
    inputs = pickle.loads(Path(inputs_file).read_bytes())
    start = time.perf_counter()
    module = importlib.import_module(runtime)
    imported = time.perf_counter()
    session = module.InferenceSession(model)
    created = time.perf_counter()
    session.run(None, inputs)
    end = time.perf_counter()
    print(1000 * (imported - start), 1000 * (created - imported), 1000 * (end - created))


if __name__ == "__main__":
    main(*sys.argv[1:])
