// Hands one stream's steps to cuBLASLt and cuDNN, with a plan for each set of dimensions.

#ifndef INGOT_RUNTIME_CUDA_LIBRARIES_LIBRARY_STEPS_H_
#define INGOT_RUNTIME_CUDA_LIBRARIES_LIBRARY_STEPS_H_

#include <map>
#include <memory>
#include <vector>

#include "runtime/cuda/driver/memory.h"
#include "runtime/cuda/graphs/batch.h"
#include "runtime/cuda/libraries/library.h"

namespace ingot::cuda {

// A plan, or the reason why there is none.
struct KnownPlan {
  std::unique_ptr<Plan> plan;
  Status refusal;
  bool has_run = false;
};

// A call with its plan and all its addresses.
class PlannedCall final : public Operation {
 public:
  PlannedCall(Call call, KnownPlan& plan, Stream& stream, std::byte* workspace);

  KnownPlan& plan() const { return plan_; }
  bool has_run() const { return plan_.has_run; }
  Digest key() const override { return key_; }
  Status Enqueue() override;

 private:
  Call call_;
  KnownPlan& plan_;
  Stream& stream_;
  std::byte* workspace_;
  Digest key_;
};

class LibrarySteps {
 public:
  LibrarySteps(const PerLibrary<Library>& libraries, Stream& stream)
      : libraries_(libraries),
        stream_(stream),
        limit_(WorkspaceLimit(stream.gpu().memory_bytes())) {}

  Status Start();

  // Whether the step is to be offered to a library at these sizes.
  bool MayTake(const manifest::KernelStep& step, std::span<const int64_t> values);
  // Null if the library declines.
  Result<std::shared_ptr<PlannedCall>> Plan(const manifest::KernelStep& step, const KernelRun& run,
                                            Bytes scratch);
  // Whether the step's last planned call has had other addresses in each of its latest runs.
  bool keeps_moving(const manifest::KernelStep& step) const {
    return steps_.at(&step).moves == kManyMoves;
  }
  // Enqueues the step's last planned call at once. If the library declines, it is not asked again.
  bool TryOut(const manifest::KernelStep& step);

  LibraryUse use(const manifest::KernelStep& step) const {
    return steps_.contains(&step) ? steps_.at(&step).use : LibraryUse();
  }

  // Sizes that never repeat would fill memory with plans. Work and graphs that use them go first.
  bool has_too_many_plans() const;
  void DropPlans();

 private:
  static constexpr int kManyMoves = 2;

  // A step's latest call, which holds for as long as what it was made from does.
  struct Latest {
    std::vector<uint64_t> made_from;
    std::shared_ptr<PlannedCall> call;
    LibraryUse use;
    int moves = 0;  // In how many runs in a row only its addresses have changed, up to a few.
  };

  void CollectWords(const manifest::LibraryCall& form, const KernelRun& run, Bytes scratch);

  const PerLibrary<Library>& libraries_;
  Stream& stream_;
  uint64_t limit_;  // Of the workspace, and of a call's scratch memory.
  DeviceMemory workspace_{stream_};
  PerLibrary<Planner> planners_;
  std::map<Digest, KnownPlan> plans_;
  std::map<const manifest::KernelStep*, Latest> steps_;
  std::vector<uint64_t> words_;  // Kept for its capacity.
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_LIBRARIES_LIBRARY_STEPS_H_
