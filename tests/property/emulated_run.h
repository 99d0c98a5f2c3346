// Runs a CUDA program's generated kernels on the host; see tests/cuda/emulation/emulator.h.

#ifndef INGOT_TESTS_PROPERTY_EMULATED_RUN_H_
#define INGOT_TESTS_PROPERTY_EMULATED_RUN_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/bundle/bundle.h"
#include "ops/evaluator/host_tensor.h"

namespace ingot {

class EmulatedProgram {
 public:
  // `sources` is the folder that --dump-ir filled as it made the bundle.
  static Result<EmulatedProgram> Build(const std::string& bundle, const std::string& sources);

  // Every buffer is one of its own, and starts full of NaN.
  Result<std::vector<HostTensor>> Run(std::span<const HostTensor> inputs,
                                      const std::map<std::string, int64_t>& symbols) const;

 private:
  EmulatedProgram(Bundle bundle, void* kernels) : bundle_(std::move(bundle)), kernels_(kernels) {}

  Bundle bundle_;
  void* kernels_;
};

}  // namespace ingot

#endif  // INGOT_TESTS_PROPERTY_EMULATED_RUN_H_
