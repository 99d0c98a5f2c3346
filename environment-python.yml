# The Pythons that come before nanobind's stable ABI. `./dev package` builds the extension for each,
# and installs each in a folder of its own, without its dependencies, for the headers.
channels:
  - conda-forge
dependencies:
  - python=3.10
  - python=3.11
