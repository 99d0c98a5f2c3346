"""Keeps the IR that explains the compiler true: `python -m scripts.ir_examples` rewrites it.

In a passes.td, an example is a block of IR, a line "`ingot-opt ...` gives:", and the output.
In the manual, a block follows a line `<!-- dump: NAME -->` and holds that file of `--dump-ir`, for
the model that the same page shows in ONNX's text form.
"""

import re
import subprocess
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parent.parent
_BIN = ROOT / "dist" / "bin"

_EXAMPLE = re.compile(
    r"(?P<kept>    ```mlir\n(?P<input>[^`]*)    ```\n\n"
    r"    `(?P<command>ingot-opt [^`]*)` gives:\n\n"
    r"    ```mlir\n)[^`]*(?=    ```\n)"
)
_MODEL = re.compile(r"<!-- model -->\n```\n([^`]*)```")
_DUMP = re.compile(
    r"(?P<kept><!-- dump: (?P<name>\S+)(?: \| (?P<filter>.*))? -->\n```\w+\n)[^`]*(?=```)"
)
_COMPILE = ("--target", "cpu:x86-64-v4", "--target", "cuda:sm_90")


def _shell(command: str, given: str) -> str:
    return subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        input=given,
        env={"PATH": f"{_BIN}:/usr/bin:/bin"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


def _abridged(text: str) -> str:
    """Without the module around the functions, the locations and the prefix of each type."""
    text = re.sub(
        r" loc\((?:[^()]|\([^()]*\))*\)|^module.*\n|^\}.*\n", "", text, flags=re.MULTILINE
    )
    return textwrap.dedent(re.sub(r"!ingot\.tensor<(.*?\])>", r"\1", text)).strip("\n") + "\n"


def _with_examples(text: str) -> str:
    def fill(example: re.Match[str]) -> str:
        output = _shell(example["command"], example["input"])
        return example["kept"] + textwrap.indent(_abridged(output), "    ")

    return _EXAMPLE.sub(fill, text)


def _compile(source: str, folder: Path) -> None:
    """The model's inputs after the first become its weights."""
    model = onnx.parser.parse_model(source)
    for weight in model.graph.input[1:]:
        shape = [size.dim_value for size in weight.type.tensor_type.shape.dim]
        values = np.ones(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, weight.name))
    del model.graph.input[1:]
    onnx.save(model, folder / "model.onnx")
    command = [str(_BIN / "ingot"), "compile", "model.onnx", "-o", "model.ingot", "--dump-ir", "."]
    subprocess.run([*command, *_COMPILE], cwd=folder, capture_output=True, check=True)


def _with_dumps(text: str) -> str:
    (source,) = _MODEL.findall(text)
    with tempfile.TemporaryDirectory() as folder:
        _compile(source, Path(folder))

        def fill(dump: re.Match[str]) -> str:
            files = "".join(path.read_text() for path in sorted(Path(folder).glob(dump["name"])))
            shown = _shell(dump["filter"] or "cat", files)
            if not shown:
                raise ValueError(f"there is nothing to show of {dump['name']}")
            return dump["kept"] + (_abridged(shown) if dump["name"].endswith(".mlir") else shown)

        return _DUMP.sub(fill, text)


def true_texts() -> dict[Path, str]:
    """What each file should hold."""
    definitions = sorted(ROOT.glob("compiler/passes/*/passes.td"))
    texts = {path: _with_examples(path.read_text()) for path in definitions}
    page = ROOT / "docs" / "architecture.md"
    return texts | {page: _with_dumps(page.read_text())}


if __name__ == "__main__":
    for file, content in true_texts().items():
        file.write_text(content)
