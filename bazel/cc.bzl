"""The C++ rules, with the headers of precompiled.h parsed ahead of time."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")

_TOOLCHAIN = "@bazel_tools//tools/cpp:toolchain_type"

# The packages that include MLIR, with those beneath them. So does whatever depends on one.
_MLIR_PACKAGES = [
    "compiler/codegen",
    "compiler/driver",
    "compiler/import",
    "compiler/passes",
    "compiler/strategy",
    "compiler/training",
    "ops",
    "tests/property",
]

def _precompiled_header(context):
    toolchain = context.toolchains[_TOOLCHAIN].cc
    features = cc_common.configure_features(ctx = context, cc_toolchain = toolchain)
    action = {"action_name": ACTION_NAMES.cpp_compile, "feature_configuration": features}
    flags = cc_common.get_memory_inefficient_command_line(
        variables = cc_common.create_compile_variables(
            cc_toolchain = toolchain,
            feature_configuration = features,
            preprocessor_defines = depset(context.attr.defines),
            use_pic = True,
            user_compile_flags = context.fragments.cpp.copts + context.fragments.cpp.cxxopts,
        ),
        **action
    )
    output = context.actions.declare_file(context.label.name + ".pch")

    # The header comes through standard input, or the output would hold its path in this sandbox.
    context.actions.run_shell(
        arguments = [cc_common.get_tool_for_action(**action)] + flags + [
            "-fpch-instantiate-templates",
            "-Xclang=-fno-pch-timestamp",
            "-xc++-header",
            "-c",
            "-",
            "-o" + output.path,
        ],
        command = '"$@" < ' + context.file.src.path,
        inputs = depset([context.file.src], transitive = [toolchain.all_files]),
        mnemonic = "Precompile",
        outputs = [output],
    )
    return [DefaultInfo(files = depset([output]))]

precompiled_header = rule(
    implementation = _precompiled_header,
    attrs = {"defines": attr.string_list(), "src": attr.label(allow_single_file = True)},
    fragments = ["cpp"],
    toolchains = [_TOOLCHAIN],
)

def cc_library(name, testonly = False, copts = [], deps = [], **arguments):
    """The native rule, with the precompiled header that suits the package.

    Args:
      name: The name of the library.
      testonly: Also adds GoogleTest to the header.
      copts: Must not change the language's options, or the header no longer fits.
      deps: Decide whether the header has MLIR.
      **arguments: Passed on.
    """
    packages = [native.package_relative_label(label).package + "/" for label in [name] + deps]
    mlir = any([package.startswith(root + "/") for package in packages for root in _MLIR_PACKAGES])
    header = "//bazel:standard" + ("_mlir" if mlir else "") + ("_gtest" if testonly else "")
    native.cc_library(
        name = name,
        testonly = testonly,
        additional_compiler_inputs = [header],
        copts = copts + ["-include-pch", "$(location {})".format(header)],
        deps = deps,
        **arguments
    )

def cc_test(name, srcs, deps = [], local_defines = [], **arguments):
    """The native rule, with its sources in a library, since only that takes a precompiled header."""
    cc_library(
        name = name + "_cases",
        testonly = True,
        srcs = srcs,
        local_defines = local_defines,
        deps = deps,
        alwayslink = True,
    )
    native.cc_test(name = name, deps = [name + "_cases"], **arguments)
