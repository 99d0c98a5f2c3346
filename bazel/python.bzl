"""The repository `@python`: nanobind, and the headers of each Python that Ingot is built for."""

def _python_headers(context):
    prefix = context.getenv("CONDA_PREFIX")
    if not prefix:
        fail("CONDA_PREFIX is not set; run Bazel as `./dev bazel`")
    context.symlink(prefix + "/lib/python3.12/site-packages/nanobind", "nanobind")
    context.symlink(prefix + "/include/python3.12", "3.12")

    # Only `./dev package` provides those that come before nanobind's stable ABI.
    older = context.getenv("OLDER_PYTHONS_PREFIX")
    for version in ["3.10", "3.11"] if older else []:
        context.symlink("{0}/{1}/include/python{1}".format(older, version), version)
    context.symlink(Label("//bazel:python.BUILD"), "BUILD.bazel")

python_headers = repository_rule(implementation = _python_headers)
