workspace(name = "ingot")

load("//bazel:cuda.bzl", "cuda_environment")
load("//bazel:environment.bzl", "conda_environment")
load("//bazel:python.bzl", "python_headers")

conda_environment(name = "env")

cuda_environment(name = "cuda")

python_headers(name = "python")

# Bazel would otherwise download rules_cc. See also rules_java in .bazelrc.
local_repository(
    name = "rules_cc",
    path = "bazel/rules_cc",
)
