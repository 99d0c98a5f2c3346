"""The repository `@cuda`: the headers and tools that environment-cuda.yml installs."""

_TOOLKIT = "targets/x86_64-linux"

_LINKS = {
    "cudnn": "include",
    "cuobjdump": "bin/cuobjdump",
    "toolkit": _TOOLKIT + "/include",
}

def _cuda_environment(context):
    prefix = context.getenv("CUDA_PREFIX")
    if not prefix:
        fail("CUDA_PREFIX is not set; run Bazel as `./dev bazel`")
    for name, path in _LINKS.items():
        context.symlink("{}/{}".format(prefix, path), name)
    context.symlink(Label("//bazel:cuda.BUILD"), "BUILD.bazel")

    # The folder that holds include/ and lib/, with NVRTC in it.
    context.file("paths.bzl", "CUDA_DIRECTORY = {}\n".format(repr(prefix + "/" + _TOOLKIT)))

cuda_environment = repository_rule(implementation = _cuda_environment)
