// A context's memory on its device, and where each buffer lies in it.

#ifndef INGOT_RUNTIME_EXECUTION_PLACEMENT_H_
#define INGOT_RUNTIME_EXECUTION_PLACEMENT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "runtime/device.h"
#include "runtime/execution/binding.h"
#include "runtime/workspace.h"

namespace ingot {

class Placement {
 public:
  Placement(const manifest::EntryPoint& entry, const Binding& binding, Workspace& workspace);

  // Precedes the first call.
  Status PlaceParameters(ParameterStore& store);

  // Brings the inputs of a new binding to the device, and reserves the arena if its size is known.
  Status BeginCall(std::span<const Bytes> inputs, const CallSetup& setup);
  // Has the present call keep a buffer of the arena in `memory` instead.
  void Redirect(manifest::BufferId id, Bytes memory) { redirected_.emplace_back(id, memory); }

  // Makes buffers()[id] current for each of `ids`, until symbols change or a block grows.
  Status Place(std::span<const manifest::BufferId> ids);
  std::span<const Bytes> buffers() const { return buffers_; }

  // Grows a variable to hold `bytes` at `offset`, and returns that range.
  Result<std::span<std::byte>> MakeRoom(uint32_t variable, int64_t offset, int64_t bytes);

  Bytes variable(uint32_t variable) const { return variables_[variable]->bytes(); }

  // `other` is for the same entry point and device.
  void SwapVariables(Placement& other) { variables_.swap(other.variables_); }

  // Whether a call may overwrite any of `bytes`.
  bool Overlaps(Bytes bytes) const;

  // What the present call has needed so far.
  int64_t arena_bytes() const { return arena_bytes_; }

 private:
  Status GrowArena(std::span<const manifest::BufferId> ids);
  Bytes RegionOf(const manifest::Buffer& buffer) const;

  const manifest::EntryPoint& entry_;
  const Binding& binding_;
  Device& device_;
  Memory& arena_;
  int64_t arena_bytes_ = 0;
  std::vector<std::unique_ptr<Memory>> variables_;
  std::vector<Bytes> inputs_;
  std::vector<Bytes> weights_;     // By section.
  std::vector<Bytes> parameters_;  // By position.
  std::vector<Bytes> buffers_;
  std::vector<std::pair<manifest::BufferId, Bytes>> redirected_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_EXECUTION_PLACEMENT_H_
