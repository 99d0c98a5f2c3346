"""Usage: python -m ingot.onnxruntime SCRIPT | -m MODULE | -c CODE [ARGUMENTS]
       python -m ingot.onnxruntime --path

Runs Python, and the programs that it starts, with Ingot's adapter in place of onnxruntime.
--path prints the folder that has the same effect in PYTHONPATH.

Example:
  python -m ingot.onnxruntime app.py --port 8000"""

import os
import sys

from ._install import FOLDER


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in (["-h"], ["--help"]):
        print(__doc__)
    elif arguments == ["--path"]:
        print(FOLDER)
    else:
        path = os.pathsep.join(filter(None, [FOLDER, os.environ.get("PYTHONPATH")]))
        os.execve(sys.executable, [sys.executable, *arguments], os.environ | {"PYTHONPATH": path})


if __name__ == "__main__":
    main()
