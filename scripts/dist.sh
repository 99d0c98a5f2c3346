# Builds the product, and lays it out in dist/ as it is installed. Sourced by ./dev.

# place FILE PATH: copies a file to PATH, unless it is there already.
place() {
  cmp --silent "$1" "$2" || install -D --mode "$([[ -x $1 ]] && echo 755 || echo 644)" "$1" "$2"
}

# place_library FILE PREFIX: libingot, its headers, and what build systems need to find them.
place_library() {
  local header version
  place "$1" "$2/lib/libingot.so.1"
  ln -sf libingot.so.1 "$2/lib/libingot.so"
  for header in runtime/api/include/* base/libraries/ingot_op.h; do place "$header" "$2/include/${header##*/}"; done
  version=$(sed -n 's/.*kVersion = "\(.*\)";/\1/p' base/version.h)
  place runtime/api/install/IngotConfig.cmake "$2/lib/cmake/Ingot/IngotConfig.cmake"
  sed "s/@VERSION@/$version/" runtime/api/install/IngotConfigVersion.cmake \
    >"$2/lib/cmake/Ingot/IngotConfigVersion.cmake"
  mkdir -p "$2/lib/pkgconfig"
  sed "s/@VERSION@/$version/" runtime/api/install/ingot.pc >"$2/lib/pkgconfig/ingot.pc"
}

# The package finds the rest of Ingot within itself, as it does in a wheel.
place_python_package() {
  local file folder
  for file in $(find python/ingot -type f -not -path '*/__pycache__/*'); do place "$file" "dist/$file"; done
  place bazel-bin/python/_native.abi3.so dist/python/ingot/_native.abi3.so
  for folder in bin include lib libexec; do ln -sfn "../../$folder" "dist/python/ingot/$folder"; done
  python -m compileall -q dist/python/ingot # As pip does, for a quick import.
}

build() {
  # The folder within dist/, by target.
  local -A folders=(
    [//tools:ingot]=bin
    [//tools:ingot-opt]=bin
    [//tools:ingot-compiler]=libexec
    [//tools:ingot-rank]=libexec
    [//tools:ingot-reweight]=libexec
    [//tools:ingot-worker]=libexec
    [//runtime/comm:libingot_ucc.so]=lib
    [//runtime/comm/control:libingot_grpc.so]=lib
    [//runtime/cuda:libingot_cuda.so]=lib
    [//examples:generate]=examples
  )
  local target
  bazel build "${!folders[@]}" //runtime/api:libingot.so.1 //python:_native.abi3.so
  for target in "${!folders[@]}"; do
    place "bazel-bin${target/://}" "dist/${folders[$target]}/${target#*:}"
  done
  place "$CONDA_PREFIX/lib/libturbojpeg.so.0" dist/lib/libturbojpeg.so.0
  place_library bazel-bin/runtime/api/libingot.so.1 dist
  place_python_package
}
