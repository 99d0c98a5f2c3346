// Tensor files of every format.

#include "base/files/file.h"
#include "formats/tensors/tensor_file.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/target.h"

namespace ingot::fuzz {

std::vector<std::string> Seeds() { return GeneratedSeeds("tensors"); }

bool Accepts(std::string_view input) {
  const Result<std::vector<Tensor>> tensors = ParseTensors({AsBytes(input)});
  if (!Accepted(tensors.status())) return false;
  for (const auto& [name, type, shape, data] : *tensors) {
    // The sanitizer checks the copy.
    const std::string copy(AsText(data.bytes));
    Require(TensorBytes(type, shape) == std::ssize(copy), "the data has the size of the shape");
    Require(reinterpret_cast<uintptr_t>(data.bytes.data()) % ByteSize(type) == 0,
            "the data is aligned");
  }
  return true;
}

}  // namespace ingot::fuzz
