# The environment's clang has the environment's headers and libraries on its search paths, so each
# target only says what to link.

package(default_visibility = ["//visibility:public"])

exports_files(glob(["*"]))

cc_library(
    name = "llvm",
    linkopts = ["-lLLVM"],
)

cc_library(
    name = "mlir",
    linkopts = ["-l:libMLIR.so.21.1"],
    deps = [":llvm"],
)

cc_library(
    name = "mlir_opt",
    linkopts = ["-l:libMLIROptLib.a"],
    deps = [":mlir"],
)

cc_library(
    name = "lld",
    linkopts = [
        "-llldELF",
        "-llldCommon",
        "-lz",
        "-lzstd",
        "-pthread",
    ],
    deps = [":llvm"],
)

cc_library(
    name = "upb",
    linkopts = [
        "-l:libupb.a",
        "-l:libutf8_range.a",
    ],
)

# gRPC's and protobuf's headers call into Abseil, which comes as many small libraries.
cc_library(
    name = "grpc",
    linkopts = [
        "-lgrpc++",
        "-lgrpc",
        "-lgpr",
        "-lprotobuf",
        "-labsl_cord",
        "-labsl_cordz_functions",
        "-labsl_cordz_info",
        "-labsl_log_globals",
        "-labsl_log_internal_check_op",
        "-labsl_log_internal_message",
        "-labsl_log_internal_nullguard",
        "-labsl_strings",
        "-labsl_synchronization",
        "-pthread",
    ],
)

cc_library(
    name = "ucc",
    linkopts = ["-lucc"],
)

cc_library(
    name = "zlib",
    linkopts = ["-l:libz.a"],
)

cc_library(
    name = "png",
    linkopts = ["-l:libpng16.a"],
    deps = [":zlib"],
)

cc_library(
    name = "gtest",
    testonly = True,
    linkopts = [
        "-lgmock",
        "-lgtest",
        "-pthread",
    ],
)

cc_library(
    name = "gtest_main",
    testonly = True,
    linkopts = ["-lgmock_main"],
    deps = [":gtest"],
)

# For programs that are to need no shared library beyond glibc's.
cc_library(
    name = "static_cxx_runtime",
    linkopts = [
        "-l:libstdc++.a",
        "-static-libgcc",
        "-Wl,--strip-debug",  # The archive's debug information is ten times the program.
    ],
)

# CLI11 comes as headers, which would otherwise be compiled in full for each file that has flags.
genrule(
    name = "cli11_source",
    outs = ["cli11.cc"],
    cmd = "printf '#include <CLI/%s.hpp>\\n' CLI " +
          "impl/{App,Argv,Config,Encoding,ExtraValidators,Formatter,Option,Split,StringTools," +
          "TypeTools,Validators}_inl > $@",
)

cc_library(
    name = "cli11",
    srcs = ["cli11.cc"],
    defines = ["CLI11_COMPILE"],
)

# These are headers alone.

cc_library(name = "json")

cc_library(name = "xxhash")
