# An unpacked archive is a Bazel repository, and this is its target: @ingot.

cc_library(
    name = "ingot",
    srcs = ["lib/libingot.so.1"],
    hdrs = glob(["include/*"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)
