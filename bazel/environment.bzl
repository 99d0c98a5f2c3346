"""The repository `@env`: the libraries and tools that environment.yml installs."""

_LINKS = {
    "FileCheck": "libexec/llvm/FileCheck",
    "grpc_cpp_plugin": "bin/grpc_cpp_plugin",
    "mlir-tblgen": "bin/mlir-tblgen",
    "not": "libexec/llvm/not",
    "onnx-ml.proto": "lib/python3.12/site-packages/onnx/onnx-ml.proto",
    "protoc": "bin/protoc",
    "protoc-gen-upb": "bin/protoc-gen-upb",
    "protoc-gen-upb_minitable": "bin/protoc-gen-upb_minitable",
    "python": "bin/python",
}

def _conda_environment(context):
    prefix = context.getenv("CONDA_PREFIX")
    if not prefix:
        fail("CONDA_PREFIX is not set; run Bazel as `./dev bazel`")
    for name, path in _LINKS.items():
        context.symlink("{}/{}".format(prefix, path), name)
    context.symlink(Label("//bazel:environment.BUILD"), "BUILD.bazel")
    context.file("paths.bzl", "INCLUDE_DIRECTORY = {}\n".format(repr(prefix + "/include")))

conda_environment = repository_rule(implementation = _conda_environment)
