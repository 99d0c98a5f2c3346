[
    cc_library(
        name = "nanobind_" + version,
        srcs = ["nanobind/src/nb_combined.cpp"],
        hdrs = glob([
            "nanobind/ext/**/*.h",
            "nanobind/include/**/*.h",
            version + "/**/*.h",
        ]),
        copts = [
            "-fno-strict-aliasing",
            "-fvisibility=hidden",
            "-DNDEBUG",
            "-w",
        ],
        # The domain keeps its state apart from that of other extensions in the process.
        defines = ["NB_DOMAIN=ingot"] + (["Py_LIMITED_API=0x030C0000"] if version == "3.12" else []),
        includes = [
            version,
            "nanobind/ext/robin_map/include",
            "nanobind/include",
        ],
        textual_hdrs = glob(["nanobind/src/*"]),
        visibility = ["//visibility:public"],
    )
    for version in [
        "3.10",
        "3.11",
        "3.12",
    ]
]
