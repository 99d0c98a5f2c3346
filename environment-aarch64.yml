# What `./dev package --aarch64` builds the runtime with, and the emulator that tests it.
# scripts/aarch64.sh adds the libraries that are built for Arm.
channels:
  - conda-forge
dependencies:
  - sysroot_linux-aarch64=2.28
  - libgcc-devel_linux-aarch64=16.2.0
  - libstdcxx-devel_linux-aarch64=16.2.0
  - qemu-execve-aarch64=10.2.2
