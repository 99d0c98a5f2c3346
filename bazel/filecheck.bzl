"""Tests written as MLIR files."""

_TOOLS = ["//tools:ingot-opt", "@env//:FileCheck", "@env//:not"]

def filecheck_test(name, src, data = []):
    """Runs each `// RUN:` line of a file as a shell command.

    The commands find `ingot-opt`, `FileCheck` and `not` on their PATH. `%s` stands for the file and
    `%t` for a temporary path. A line that ends in a backslash goes on in the next.

    Args:
      name: The name of the test.
      src: The .mlir file.
      data: Other files that the commands read.
    """
    native.sh_test(
        name = name,
        size = "small",
        srcs = ["//bazel:run_filecheck.sh"],
        args = ["$(rootpath {})".format(file) for file in [src] + _TOOLS],
        data = [src] + _TOOLS + data,
    )
