// Chooses one of cuDNN's engines for a call.

#ifndef INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_PLANNER_H_
#define INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_PLANNER_H_

#include <list>
#include <map>
#include <optional>

#include "runtime/cuda/libraries/cudnn/graph_builder.h"

namespace ingot::cuda {

// An execution plan, and all that it was made from.
struct CudnnPlan {
  // Later descriptors refer to earlier ones, and a list is destroyed from its front.
  std::list<Descriptors> owners;
  Descriptor plan;
  OperationGraph graph;
  bool adds_to_result = false;      // As for AddConvolution. The result must be zeroed first.
  uint64_t workspace_bytes = 0;     // The graph's own, and then the engine's.
  int64_t rank = 0;                 // How many engines the heuristics preferred.
  bool has_dynamic_shapes = false;  // If so, its kernels serve other sizes too.
};

class CudnnPlanner {
 public:
  // cuDNN plans for the GPU of a handle, or for one that a descriptor of properties stands for.
  struct Target {
    const Gpu* gpu = nullptr;
    cudnnHandle_t handle = nullptr;
    Descriptor properties;
    uint64_t workspace_limit = 0;
    // Whether to plan attention even where each new length would compile for about a second.
    bool compiles_for_each_length = false;
  };

  CudnnPlanner(const CudnnApi& api, const Target& target) : api_(api), target_(target) {}

  // An error says why cuDNN declines. The plan must not outlive the planner.
  Result<CudnnPlan> Plan(const Call& call);

 private:
  Descriptors NewDescriptors() const { return {api_, target_.gpu}; }
  Result<CudnnPlan> PlanAttention(const Call& call);
  // `plan` comes with its choices made.
  Result<CudnnPlan> Complete(const Call& call, CudnnPlan plan);
  Result<Descriptor> AddGraph(const Call& call, CudnnPlan& plan) const;
  Descriptor KernelCacheFor(const Call& call);
  Status Adopt(const Call& call, Descriptor configuration, Descriptor cache, CudnnPlan& plan) const;

  const CudnnApi& api_;
  Target target_;
  // cuDNN compiles attention's kernels while it plans. These keep them for other sizes, by FormKey.
  struct KernelCache {
    CudnnPlan first{.has_dynamic_shapes =
                        true};  // It owns the cache, and the graph that this was made for.
    Descriptor cache;
  };
  std::map<Digest, KernelCache> kernel_caches_;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_PLANNER_H_
