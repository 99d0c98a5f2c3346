"""Continues a text with a language model: `./dev example generate_text FOLDER PROMPT`.

The folder holds model.onnx and tokenizer.json, as Optimum writes them:

    optimum-cli export onnx --model distilbert/distilgpt2 --task text-generation-with-past FOLDER
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

DIST = Path(__file__).resolve().parent.parent / "dist"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=50, help="default: %(default)s")
    flags = parser.parse_args()
    if not (flags.folder / "tokenizer.json").is_file():
        parser.error(f"there is no tokenizer.json in {flags.folder}")
    tokenizer = Tokenizer.from_file(str(flags.folder / "tokenizer.json"))
    prompt = tokenizer.encode(flags.prompt).ids

    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch) / "decoder.ingot"
        compile_model = [DIST / "bin" / "ingot", "compile", flags.folder / "model.onnx"]
        state = ["--state", "past_key_values.*=present.*"]
        if status := subprocess.call([*compile_model, "-o", bundle, *state], stdout=sys.stderr):
            return status

        generate = [
            str(word) for word in (DIST / "examples" / "generate", bundle, flags.tokens, *prompt)
        ]
        text = DecodeStream(prompt, skip_special_tokens=True)
        print(flags.prompt, end="", flush=True)
        with subprocess.Popen(generate, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout or ():
                print(text.step(tokenizer, int(line)) or "", end="", flush=True)
        print()
        return process.returncode


if __name__ == "__main__":
    sys.exit(main())
