#include "python/native/digest.h"

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "python/native/gil.h"

namespace ingot::python {
namespace {

namespace nb = nanobind;

// A block of this size is still in the processor's cache when it is hashed.
constexpr size_t kBlockBytes = size_t{256} << 10;

nb::str Hex(XXH128_hash_t hash) {
  return nb::str("{:016x}{:016x}").format(hash.high64, hash.low64);
}

nb::str DigestBytes(const nb::bytes& bytes) {
  return Hex(XXH3_128bits(bytes.data(), bytes.size()));
}

// Returns 0, or the cause of a failure. Unlike a mapping, reading survives a file being cut short.
int HashFile(int descriptor, XXH3_state_t& state) {
  const WithoutGil released;
  std::vector<char> block(kBlockBytes);
  for (off_t offset = 0;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor, block.data(), block.size(), offset));
    if (count <= 0) return count == 0 ? 0 : errno;
    XXH3_128bits_update(&state, block.data(), count);
    offset += count;
  }
}

nb::str DigestFile(int descriptor) {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  if (const int cause = HashFile(descriptor, state); cause != 0) {
    errno = cause;
    PyErr_SetFromErrno(PyExc_OSError);
    throw nb::python_error();
  }
  return Hex(XXH3_128bits_digest(&state));
}

}  // namespace

void DefineDigests(nb::module_& module) {
  module.def("digest", DigestBytes).def("digest_file", DigestFile);
}

}  // namespace ingot::python
