"""C++ from MLIR's TableGen definitions."""

load("@env//:paths.bzl", "INCLUDE_DIRECTORY")

def tablegen(name, src, outs, deps = [], **arguments):
    """A cc_library of files that mlir-tblgen generates, to include as `PACKAGE/FILE`.

    Args:
      name: The name of the library.
      src: The .td file.
      outs: For each file to generate, its flags: `{"ops.h.inc": ["-gen-op-decls"]}`.
      deps: The project's .td files that `src` includes, by paths from the repository root.
      **arguments: Passed to cc_library.
    """
    command = "$(location @env//:mlir-tblgen) -I . -I '{}' $(location {}) {} -o $@"
    for out, flags in outs.items():
        native.genrule(
            name = "{}_{}".format(name, out.replace(".", "_")),
            srcs = [src] + [dep for dep in deps if dep != src],
            outs = [out],
            cmd = command.format(INCLUDE_DIRECTORY, src, " ".join(flags)),
            tags = ["generated_headers"],
            tools = ["@env//:mlir-tblgen"],
        )
    native.cc_library(
        name = name,
        textual_hdrs = outs.keys(),
        deps = ["@env//:mlir"],
        **arguments
    )
