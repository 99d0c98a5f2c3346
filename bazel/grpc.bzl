"""gRPC services, with their messages as C++ classes."""

def cc_library_with_grpc(name, deps = [], **arguments):
    """A cc_library that includes gRPC or protobuf.

    Their headers must see NDEBUG, as they did when the libraries were built, so no precompiled
    header fits.
    """
    native.cc_library(name = name, copts = ["-DNDEBUG"], deps = deps + ["@env//:grpc"], **arguments)

def grpc_library(name, src, **arguments):
    """A cc_library for `NAME.proto`, whose headers are `PACKAGE/NAME.pb.h` and `NAME.grpc.pb.h`.

    Args:
      name: The name of the library.
      src: A .proto file of this package that imports no other.
      **arguments: Passed to cc_library.
    """
    stem = src.removesuffix(".proto")
    headers = [stem + ".pb.h", stem + ".grpc.pb.h"]
    sources = [stem + ".pb.cc", stem + ".grpc.pb.cc"]
    native.genrule(
        name = name + "_sources",
        srcs = [src],
        outs = headers + sources,
        cmd = " ".join([
            "$(location @env//:protoc) --cpp_out=$(GENDIR) --grpc_out=$(GENDIR)",
            "--plugin=protoc-gen-grpc=$(location @env//:grpc_cpp_plugin) $<",
        ]),
        tags = ["generated_headers"],
        tools = ["@env//:protoc", "@env//:grpc_cpp_plugin"],
    )
    cc_library_with_grpc(name = name, srcs = sources, hdrs = headers, **arguments)
