# The tools behind `./dev lint` and `./dev format`. They live apart from environment.yml because
# clang-tidy 22 is several times faster on MLIR's headers than the compiler's own release.
channels:
  - conda-forge
dependencies:
  - clang-tools=22.1.0
  # For its headers of intrinsics, which must match clang-tidy.
  - clang-22=22.1.0
  # For the plugin in scripts/tidy_scope.cc.
  - clangdev=22.1.0
  - buildifier=8.5.1
  - ruff=0.16.9
  - mypy=1.20.0
  - python=3.12
