"""Continues a text with a language model: `./dev example generate_text FOLDER PROMPT`.

The folder is an export with a KV cache, as Optimum writes it:

    optimum-cli export onnx --model distilbert/distilgpt2 --task text-generation-with-past FOLDER
"""

import argparse
import tempfile
from pathlib import Path

import ingot


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=50, help="default: %(default)s")
    flags = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        generator = ingot.Generator(ingot.compile(flags.folder, Path(scratch) / "decoder.ingot"))
    print(flags.prompt, end="", flush=True)
    for piece in generator.stream(flags.prompt, max_tokens=flags.tokens):
        print(piece, end="", flush=True)
    print()


if __name__ == "__main__":
    main()
