"""Protocol buffers through upb, their C library."""

def upb_library(name, src, **arguments):
    """A cc_library for `NAME.proto`, whose header is `PACKAGE/NAME.upb.h`.

    Args:
      name: The name of the library.
      src: A .proto file that imports no other, from any package or repository.
      **arguments: Passed to cc_library.
    """
    stem = native.package_relative_label(src).name.removesuffix(".proto")
    headers = [stem + ".upb.h", stem + ".upb_minitable.h"]
    source = stem + ".upb_minitable.c"
    native.genrule(
        name = name + "_sources",
        srcs = [src],
        outs = headers + [source],
        cmd = " ".join([
            "$(location @env//:protoc) --proto_path=$$(dirname $<)",
            "--plugin=$(location @env//:protoc-gen-upb) --upb_out=$(RULEDIR)",
            "--plugin=$(location @env//:protoc-gen-upb_minitable) --upb_minitable_out=$(RULEDIR)",
            "$<",
        ]),
        tags = ["generated_headers"],
        tools = ["@env//:protoc", "@env//:protoc-gen-upb", "@env//:protoc-gen-upb_minitable"],
    )
    native.cc_library(
        name = name,
        srcs = [source],
        hdrs = headers,
        deps = ["@env//:upb"],
        **arguments
    )
