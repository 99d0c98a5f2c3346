"""The C++ rules, with the headers of precompiled.h parsed ahead of time."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")

_TOOLCHAIN = "@bazel_tools//tools/cpp:toolchain_type"

# The packages that include MLIR, with those beneath them. So does whatever depends on one.
_MLIR_PACKAGES = [
    "compiler/codegen",
    "compiler/driver",
    "compiler/frontend",
    "compiler/passes",
    "compiler/strategy",
    "compiler/training",
    "ops",
    "tests/property",
]

# Optimising a test's cases takes longer than running them.
_TEST_COPTS = ["-O0", "-U_FORTIFY_SOURCE"]

def _precompiled_header(context):
    toolchain = context.toolchains[_TOOLCHAIN].cc
    features = cc_common.configure_features(ctx = context, cc_toolchain = toolchain)
    headers = cc_common.merge_cc_infos(
        cc_infos = [dep[CcInfo] for dep in context.attr.deps],
    ).compilation_context
    copts = context.fragments.cpp.copts + context.fragments.cpp.cxxopts
    action = {"action_name": ACTION_NAMES.cpp_compile, "feature_configuration": features}
    flags = cc_common.get_memory_inefficient_command_line(
        variables = cc_common.create_compile_variables(
            cc_toolchain = toolchain,
            feature_configuration = features,
            preprocessor_defines = depset(context.attr.defines),
            quote_include_directories = headers.quote_includes,
            use_pic = True,
            user_compile_flags = copts + (_TEST_COPTS if context.attr.testonly else []),
        ),
        **action
    )
    output = context.actions.declare_file(context.label.name + ".pch")

    # The output must hold no path of this sandbox. So the header comes through standard input, and
    # the working directory has the name that it has in every compile.
    context.actions.run_shell(
        arguments = [cc_common.get_tool_for_action(**action)] + flags + [
            "-fpch-instantiate-templates",
            "-Xclang=-fno-pch-timestamp",
            "-xc++-header",
            "-c",
            "-",
            "-o" + output.path,
        ],
        command = 'PWD=/proc/self/cwd "$@" < ' + context.file.src.path,
        inputs = depset([context.file.src], transitive = [toolchain.all_files, headers.headers]),
        mnemonic = "Precompile",
        outputs = [output],
    )
    return [DefaultInfo(files = depset([output]))]

precompiled_header = rule(
    implementation = _precompiled_header,
    attrs = {
        "defines": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "src": attr.label(allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = [_TOOLCHAIN],
)

def cc_library(name, has_cases = False, copts = [], deps = [], **arguments):
    """The native rule, with the precompiled header that suits the package.

    Args:
      name: The name of the library.
      has_cases: Adds GoogleTest to the header, and leaves the code unoptimised.
      copts: Must not change the language's options, or the header no longer fits.
      deps: Decide whether the header has MLIR.
      **arguments: Passed on.
    """
    packages = [native.package_relative_label(label).package + "/" for label in [name] + deps]
    mlir = any([package.startswith(root + "/") for package in packages for root in _MLIR_PACKAGES])
    header = "//bazel:standard" + ("_mlir" if mlir else "") + ("_gtest" if has_cases else "")
    native.cc_library(
        name = name,
        additional_compiler_inputs = [header],
        copts = copts + ["-include-pch", "$(location {})".format(header)] +
                (_TEST_COPTS if has_cases else []),
        deps = deps + (["//ops:headers"] if mlir else []),
        **arguments
    )

def header_library(name, **arguments):
    """The native rule, for headers that a precompiled header includes."""
    native.cc_library(name = name, **arguments)

def cc_test(name, srcs, deps = [], local_defines = [], **arguments):
    """The native rule, with its sources in a library, since only that takes a precompiled header."""
    cc_library(
        name = name + "_cases",
        testonly = True,
        has_cases = True,
        srcs = srcs,
        local_defines = local_defines,
        deps = deps,
        alwayslink = True,
    )
    native.cc_test(name = name, deps = [name + "_cases"], **arguments)

def cc_folder(name, deps = [], test_data = [], test_deps = [], **arguments):
    """One library of all the C++ in a package, and a test for each `*_test.cc` in it.

    Args:
      name: The name of the library, which is that of the folder.
      deps: The folders and libraries that it may use.
      test_data: Files that the tests read.
      test_deps: What the tests use beyond `deps`.
      **arguments: Passed to cc_library.
    """
    tests = native.glob(["**/*_test.cc"])
    cc_library(
        name = name,
        srcs = native.glob(["**/*.cc"], exclude = tests),
        hdrs = native.glob(["**/*.h"]),
        deps = deps,
        **arguments
    )
    for test in tests:
        cc_test(
            name = test.removesuffix(".cc"),
            size = "small",
            srcs = [test],
            data = test_data,
            deps = [name, "@env//:gtest_main"] + test_deps,
        )
