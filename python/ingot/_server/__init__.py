"""`ingot serve`. A request passes through these, and `serve.py` puts them together:

http/        connections, who may call, bodies and their limits, and the form of an error
openai/      OpenAI's models, completions, chat and embeddings
inference/   the Open Inference Protocol
models/      the loaded bundles, their queues and batches, and loading one again
"""

from .options import parse_options


def main(arguments: list[str]) -> int:
    options = parse_options(arguments)
    # `--help` works without the libraries for HTTP.
    from .serve import serve

    serve(options)
    return 0
