#include "runtime/cuda/libraries/cudnn/cudnn.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/text/units.h"
#include "runtime/cuda/libraries/cudnn/descriptors.h"
#include "runtime/cuda/libraries/cudnn/planner.h"

namespace ingot::cuda {
namespace {

// What the plans of one stream share.
struct Session {
  const CudnnApi& api;
  Stream& stream;
  Gpu::Owned<cudnnHandle_t> handle;
};

class GraphPlan final : public Plan {
 public:
  GraphPlan(const Session& session, CudnnPlan plan) : session_(session), plan_(std::move(plan)) {}

  uint64_t workspace_bytes() const override { return plan_.workspace_bytes; }

  Status Enqueue(const Call& call, std::byte* workspace) override {
    if (plan_.adds_to_result) {
      const View& result = call[Role::kResult];
      const auto bytes = std::reduce(result.sizes.begin(), result.sizes.end(),
                                     ByteSize(call.type()), std::multiplies());
      INGOT_RETURN_IF_ERROR(session_.stream.Zero(
          {const_cast<std::byte*>(result.address), static_cast<size_t>(bytes)}));
    }
    std::vector<int64_t> ids;
    std::vector<const void*> addresses;
    for (const TensorSource& source : plan_.graph.sources) {
      ids.push_back(source.id);
      addresses.push_back(AddressOf(source, call, workspace));
    }
    Descriptors descriptors(session_.api, &session_.stream.gpu());
    const void* rest = workspace + plan_.graph.own_workspace_bytes;
    const Descriptor arguments = descriptors.Make(
        CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, {{CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, addresses},
                                                {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids},
                                                {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, rest}});
    INGOT_RETURN_IF_ERROR(descriptors.status());
    return session_.api.Check(
        session_.api.BackendExecute(session_.handle.get(), plan_.plan.handle, arguments.handle));
  }

 private:
  static const void* AddressOf(const TensorSource& source, const Call& call,
                               const std::byte* workspace) {
    using enum TensorSource::Kind;
    if (source.kind == kOperand) return call[source.role].address;
    if (source.kind == kWorkspace) return workspace;
    return source.kind == kScale ? &call.form().scale : &source.constant;
  }

  const Session& session_;
  CudnnPlan plan_;
};

class GraphPlanner final : public Planner {
 public:
  GraphPlanner(Session session, uint64_t workspace_limit)
      : session_(std::move(session)),
        planner_(session_.api, {.gpu = &session_.stream.gpu(),
                                .handle = session_.handle.get(),
                                .workspace_limit = workspace_limit}) {}

  Result<std::unique_ptr<Plan>> MakePlan(const Call& call) override {
    INGOT_ASSIGN_OR_RETURN(CudnnPlan plan, planner_.Plan(call));
    return std::make_unique<GraphPlan>(session_, std::move(plan));
  }

 private:
  Session session_;
  CudnnPlanner planner_;
};

class Cudnn final : public Library {
 public:
  explicit Cudnn(const CudnnApi& api) : api_(api) {}

  std::string_view name() const override { return "cuDNN"; }

  Result<std::unique_ptr<Planner>> NewPlanner(Stream& stream,
                                              uint64_t workspace_limit) const override {
    cudnnHandle_t handle = nullptr;
    INGOT_RETURN_IF_ERROR(api_.Check(api_.Create(&handle)));
    Session session{api_, stream, stream.gpu().Own(handle, api_.Destroy)};
    INGOT_RETURN_IF_ERROR(api_.Check(api_.SetStream(handle, stream.handle())));
    return std::make_unique<GraphPlanner>(std::move(session), workspace_limit);
  }

 private:
  CudnnApi api_;
};

}  // namespace

Result<std::unique_ptr<Library>> LoadCudnn() {
  INGOT_ASSIGN_OR_RETURN(const CudnnApi api, CudnnApi::Load());
  return std::make_unique<Cudnn>(api);
}

}  // namespace ingot::cuda
