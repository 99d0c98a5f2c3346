"""Compiles the CUDA sources that `--dump-ir` wrote into a shared object for the host.

    python build.py FOLDER OUTPUT.so LIBEMULATOR.so

For each NAME.cu under FOLDER the object exports `ingot_emulate_NAME`; see intrinsics.h.
"""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).absolute().parent
EMULATOR = HERE.parents[2] / "bazel-bin/tests/cuda/emulation/libemulator.so"

FLAGS = [
    *("-std=c++17", "-O0", "-w", "-shared", "-fPIC", "-fvisibility=hidden", "-fuse-ld=lld"),
    "-ffp-contract=off",
    # Arithmetic that would be undefined on a GPU too ends the process.
    "-fsanitize=signed-integer-overflow,shift,integer-divide-by-zero,array-bounds",
    "-fsanitize-trap=all",
]


def build(folder, output, emulator=EMULATOR):
    """Returns `output`."""
    sources = {path.stem: path for path in sorted(folder.rglob("*.cu"))}
    unit = "".join(f'#include "{path}"\nEMULATE({name})\n' for name, path in sources.items())
    compiler = Path(sys.executable).resolve().parent / "clang++"
    command = [compiler, *FLAGS, "-include", HERE / "intrinsics.h", "-xc++", "-", "-xnone"]
    subprocess.run([*command, emulator.resolve(), "-o", output], input=unit, text=True, check=True)
    return output


if __name__ == "__main__":
    build(*(Path(argument).absolute() for argument in sys.argv[1:]))
