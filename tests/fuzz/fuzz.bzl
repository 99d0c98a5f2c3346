"""A fuzz target, as a test and as a fuzzer."""

load("//bazel:cc.bzl", "cc_library")

def fuzz_target(name, mutants, deps):
    """`NAME_test` and `NAME_fuzzer`, from NAME_target.cc.

    Args:
      name: The name that `./dev fuzz` takes.
      mutants: How many inputs the test tries.
      deps: What the target exercises.
    """
    cc_library(
        name = name,
        testonly = True,
        srcs = [name + "_target.cc"],
        deps = deps + [":harness"],
    )
    native.cc_test(
        name = name + "_test",
        size = "small",
        env = {"MUTANTS": str(mutants)},
        deps = [":seeded_test", name],
    )
    native.cc_binary(
        name = name + "_fuzzer",
        testonly = True,
        linkopts = ["-fsanitize=address,fuzzer"],
        tags = ["manual"],
        deps = [":fuzzer", name],
    )
