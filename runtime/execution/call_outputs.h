// The outputs of a context's calls: their shapes, and their way from the arena to the caller.

#ifndef INGOT_RUNTIME_EXECUTION_CALL_OUTPUTS_H_
#define INGOT_RUNTIME_EXECUTION_CALL_OUTPUTS_H_

#include <memory>
#include <span>
#include <vector>

#include "base/status.h"
#include "formats/tensors/tensor.h"
#include "runtime/execution/binding.h"
#include "runtime/execution/output_pool.h"
#include "runtime/execution/placement.h"
#include "runtime/execution/port_shards.h"
#include "runtime/execution/run_options.h"
#include "runtime/workspace.h"

namespace ingot {

// A call uses its methods in the order in which they stand here.
class CallOutputs {
 public:
  CallOutputs(const manifest::EntryPoint& entry, const Binding& binding, Placement& placement,
              PortShards& shards, Workspace& workspace);

  // Computes the shapes, and checks the caller's buffers against them. `skips_inner` leaves out
  // those that steps may yet change.
  Status Shape(const RunOptions& options, bool skips_inner = false);
  // Has kernels write outputs where the caller wants them, if that is as good as the arena.
  void Redirect(const RunOptions& options);
  // Sets aside what Fetch will need in a job.
  Status Reserve() { return shards_.ReserveOutputs(shapes_); }
  // Ends the call on the device. With `stay_on_device`, an output that has no buffer is left there.
  Status Fetch(const RunOptions& options, bool stay_on_device);

  std::span<const TensorView> views() const { return views_; }
  // For each output that has memory of its own, that memory.
  std::span<std::shared_ptr<DeviceTensor>> owners() { return owners_; }

 private:
  void Redirect(size_t output, const RunOptions& options);
  Status KeepOnDevice(size_t output, const TensorView* buffer);
  Bytes KeptOnHost(size_t output, const RunOptions& options);

  const manifest::EntryPoint& entry_;
  const Binding& binding_;
  Placement& placement_;
  PortShards& shards_;
  Device& device_;
  bool is_alone_;  // Whether there are no other ranks.

  // Each of these is by output.
  std::vector<manifest::BufferId> buffers_;
  std::vector<bool> may_move_;  // Whether steps write its buffer, in the arena and for it alone.
  std::vector<std::vector<int64_t>> shapes_;
  std::vector<Bytes> data_;
  std::vector<TensorView> views_;
  std::vector<std::shared_ptr<DeviceTensor>> owners_;
  std::vector<OutputPool> pools_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_EXECUTION_CALL_OUTPUTS_H_
