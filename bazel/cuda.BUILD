# Headers alone: whatever calls into CUDA loads it with dlopen.

package(default_visibility = ["//visibility:public"])

exports_files([
    "cuobjdump",
    "toolkit/cuda.h",
])

# The driver, NVRTC, cuBLASLt, cuDNN and NCCL.
cc_library(
    name = "headers",
    hdrs = glob([
        "cudnn/*.h",
        "toolkit/*.h",
        "toolkit/*.hpp",
        "toolkit/crt/*",
        "toolkit/nv/**",
    ]),
    includes = [
        "cudnn",
        "toolkit",
    ],
)
