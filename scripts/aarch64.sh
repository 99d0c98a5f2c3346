# Cross-compiles the runtime for aarch64. Sourced by ./dev.

# The folder gets the cross compiler's headers and libraries, and in target/ upb, zlib and libpng for Arm.
create_aarch64_environment() {
  local protobuf sources=$2/sources
  protobuf=$(sed -n 's/^  - libprotobuf=//p' environment.yml)
  create_conda_environment "$1" "$2"
  CONDA_SUBDIR=linux-aarch64 "$(package_manager)" create --yes --no-deps --channel conda-forge \
    --prefix "$2/target" "libprotobuf=$protobuf" $(sed -nE 's/^  - ((zlib|libpng)=)/\1/p' environment.yml)

  # That package lacks a static build of the one file that upb needs from outside.
  pip download --quiet --no-deps --no-binary :all: --no-build-isolation --dest "$sources" \
    "protobuf==$protobuf"
  tar --extract --file "$sources"/*.tar.gz --directory "$sources" --strip-components 1
  "$(aarch64_compiler "$2")" -O2 -fPIC -c "$sources/utf8_range/utf8_range.c" -o "$sources/utf8.o"
  llvm-ar rc "$2/target/lib/libutf8_range.a" "$sources/utf8.o"
  rm -r "$sources"
}

# aarch64_compiler FOLDER: prints the path of the main environment's clang, as it compiles for Arm.
aarch64_compiler() {
  local path=$1/bin/clang-${CONDA_PREFIX##*/} triple=aarch64-conda-linux-gnu
  # The libraries that are headers alone come from the main environment.
  cat >"$path" <<TEXT
#!/bin/sh
exec "$CONDA_PREFIX/bin/clang" --target=$triple --no-default-config -Qunused-arguments \\
  --sysroot="$1/$triple/sysroot" --gcc-toolchain="$1" \\
  -isystem "$1/target/include" -idirafter "$CONDA_PREFIX/include" -L"$1/target/lib" "\$@"
TEXT
  chmod +x "$path"
  echo "$path"
}

# Leaves the command and the library in dist/aarch64, and exports AARCH64_PREFIX.
build_aarch64() {
  local options built
  # Its libraries have the versions of the main environment, so its name has the hash of that too.
  AARCH64_PREFIX=$(provide "aarch64-${CONDA_PREFIX##*-}" environment-aarch64.yml create_aarch64_environment)
  export AARCH64_PREFIX
  # The linker would discard a section of this build of upb that its code refers to.
  options=(--linkopt=-Wl,-z,nostart-stop-gc
    --platform_suffix=aarch64 --experimental_convenience_symlinks=ignore
    "--repo_env=CC=$(aarch64_compiler "$AARCH64_PREFIX")")
  bazel build "${options[@]}" //tools:ingot //runtime/api:libingot.so.1
  built=$(bazel info "${options[@]}" bazel-bin)
  place "$built/tools/ingot" dist/aarch64/bin/ingot
  place_library "$built/runtime/api/libingot.so.1" dist/aarch64
}
