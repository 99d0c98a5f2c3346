// The present values of a training bundle's parameters, on a device. Of one that is split, it holds
// the rank's shard.

#ifndef INGOT_RUNTIME_PARAMETER_STORE_H_
#define INGOT_RUNTIME_PARAMETER_STORE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "formats/manifest/manifest.h"
#include "formats/manifest/shard.h"
#include "formats/tensors/tensor.h"
#include "runtime/device.h"

namespace ingot {

// The parameters of one role share a block, which is allocated when the first of them is asked for.
// So `predict` pays for no optimiser, and `step` for no sums of gradients.
class ParameterStore {
 public:
  ParameterStore(const Bundle& bundle, Device& device) : bundle_(bundle), device_(device) {}

  // Comes before any other call. The parameters that are not `held`, by position, then share one
  // place for each role, where gradients start as zeros and all else as anything.
  void HoldOnly(std::vector<bool> held) { held_ = std::move(held); }

  // Where the parameter at that position in the manifest lies, from now on.
  Result<std::span<std::byte>> Place(size_t position);

  // `value` is on the host, and of the size of the shard.
  Status Read(size_t position, std::span<std::byte> value);
  Status Write(size_t position, Bytes value);

 private:
  bool Holds(size_t position) const { return held_.empty() || held_[position]; }
  Status Allocate(manifest::Parameter::Role role);

  const Bundle& bundle_;
  Device& device_;
  std::vector<bool> held_;
  std::map<manifest::Parameter::Role, std::unique_ptr<Memory>> blocks_;
  std::vector<std::span<std::byte>> places_;
};

inline Shard ShareOf(const Bundle& bundle, const manifest::Parameter& parameter) {
  return Shard::Of(parameter, bundle.mesh(), bundle.rank());
}

// What the rank's shard of a parameter that is in the model starts as.
Result<SharedBytes> InitialValue(const Bundle& bundle, const manifest::Parameter& parameter);

}  // namespace ingot

#endif  // INGOT_RUNTIME_PARAMETER_STORE_H_
