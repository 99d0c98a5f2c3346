#include "runtime/cuda/libraries/cudnn.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/text/units.h"
#include "runtime/cuda/libraries/cudnn_descriptors.h"
#include "runtime/cuda/libraries/cudnn_graphs.h"

namespace ingot::cuda {
namespace {

// What the plans of one stream share.
struct Session {
  Descriptors NewDescriptors() const { return {api, stream.gpu()}; }

  const CudnnApi& api;
  Stream& stream;
  std::span<std::byte> workspace;
  Gpu::Owned<cudnnHandle_t> handle;
};

// Whether an engine with this note keeps Ingot's rules for numbers.
bool Allowed(cudnnBackendNumericalNote_t note, const Call& call) {
  switch (note) {
    case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:  // On f32, this means TF32.
      return call.type() != ElementType::kF32 || call.form().tf32;
    case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
    case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
    case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
    case CUDNN_NUMERICAL_NOTE_FFT:
    case CUDNN_NUMERICAL_NOTE_WINOGRAD:
      return false;
    default:
      return true;
  }
}

class GraphPlan final : public Plan {
 public:
  GraphPlan(const Session& session, bool adds_to_result)
      : session_(session), adds_to_result_(adds_to_result) {}

  // Takes the first engine that serves: of those that the heuristic ranks, then of the general
  // ones.
  Status Prepare(const Call& call) {
    Descriptors parts = session_.NewDescriptors();
    INGOT_ASSIGN_OR_RETURN(const auto operations, DescribeOperations(call, adds_to_result_, parts));
    const Descriptor graph =
        parts.Make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
                   {{CUDNN_ATTR_OPERATIONGRAPH_OPS, operations},
                    {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, session_.handle.get()}});
    INGOT_RETURN_IF_ERROR(parts.status());
    Status refusal = Failed("it has no engine");
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      Descriptors search = session_.NewDescriptors();
      const Descriptor heuristic = search.Make(
          CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
          {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph}, {CUDNN_ATTR_ENGINEHEUR_MODE, mode}});
      const int64_t count = search.Count<Descriptor>(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS);
      for (const Descriptor configuration :
           search.GetDescriptors(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                 CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count)) {
        Descriptors attempt = session_.NewDescriptors();
        refusal = Adopt(call, configuration, attempt);
        if (!refusal.ok()) continue;
        attempt_.emplace(std::move(attempt));
        search_.emplace(std::move(search));
        parts_.emplace(std::move(parts));
        return {};
      }
      if (!search.status().ok()) refusal = search.status();
    }
    return refusal;
  }

  Status Enqueue(const Call& call) override {
    std::vector<int64_t> ids;
    std::vector<const void*> addresses;
    for (const manifest::Operand& operand : call.form().operands) {
      ids.push_back(TensorId(operand.role));
      addresses.push_back(call[operand.role].address);
    }
    if (call.form().kind == manifest::LibraryCall::Kind::kAttention) {
      ids.push_back(kScaleTensorId);
      addresses.push_back(&call.form().scale);
    }
    if (adds_to_result_) {
      const View& result = call[Role::kResult];
      const auto bytes = std::reduce(result.sizes.begin(), result.sizes.end(),
                                     ByteSize(call.type()), std::multiplies());
      INGOT_RETURN_IF_ERROR(session_.stream.Zero(
          {const_cast<std::byte*>(result.address), static_cast<size_t>(bytes)}));
      ids.push_back(TensorId(Role::kResidual));
      addresses.push_back(result.address);
    }
    Descriptors descriptors = session_.NewDescriptors();
    const void* workspace = session_.workspace.data();
    const Descriptor arguments = descriptors.Make(
        CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, {{CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, addresses},
                                                {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids},
                                                {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace}});
    INGOT_RETURN_IF_ERROR(descriptors.status());
    return session_.api.Check(
        session_.api.BackendExecute(session_.handle.get(), plan_.handle, arguments.handle));
  }

 private:
  Status Adopt(const Call& call, Descriptor configuration, Descriptors& attempt) {
    for (const Descriptor engine : attempt.GetDescriptors(
             configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)) {
      for (const auto note : attempt.Get<cudnnBackendNumericalNote_t>(
               engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT)) {
        if (!Allowed(note, call)) {
          return Failed("its last engine has the numerical note {}", static_cast<int>(note));
        }
      }
    }
    plan_ = attempt.Make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                         {{CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration},
                          {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, session_.handle.get()}});
    for (const int64_t bytes :
         attempt.Get<int64_t>(plan_, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 1)) {
      if (bytes > std::ssize(session_.workspace)) {
        return Failed("its last engine needs {} of workspace", FormatSize(bytes));
      }
    }
    return attempt.status();
  }

  const Session& session_;
  bool adds_to_result_;
  // The plan, and all that it was made from.
  std::optional<Descriptors> parts_;
  std::optional<Descriptors> search_;
  std::optional<Descriptors> attempt_;
  Descriptor plan_;
};

class GraphPlanner final : public Planner {
 public:
  explicit GraphPlanner(Session session) : session_(std::move(session)) {}

  Result<std::unique_ptr<Plan>> MakePlan(const Call& call) override {
    const size_t version = session_.api.GetVersion();
    if (call.form().kind == manifest::LibraryCall::Kind::kAttention &&
        (version == 91'000 || version == 91'001)) {
      return Failed("attention in versions 9.10.0 and 9.10.1 has known faults");
    }
    Result<std::unique_ptr<Plan>> plan = Prepare(call, /*adds_to_result=*/false);
    // The engines that fuse a bias in true f32 all want a residual, so they are given zeros.
    const bool lacks_residual = call.form().kind == manifest::LibraryCall::Kind::kConvolution &&
                                call.has(Role::kBias) && !call.has(Role::kResidual);
    if (!plan.ok() && lacks_residual) return Prepare(call, /*adds_to_result=*/true);
    return plan;
  }

 private:
  Result<std::unique_ptr<Plan>> Prepare(const Call& call, bool adds_to_result) const {
    auto plan = std::make_unique<GraphPlan>(session_, adds_to_result);
    INGOT_RETURN_IF_ERROR(plan->Prepare(call));
    return plan;
  }

  Session session_;
};

class Cudnn final : public Library {
 public:
  explicit Cudnn(const CudnnApi& api) : api_(api) {}

  std::string_view name() const override { return "cuDNN"; }

  Result<std::unique_ptr<Planner>> NewPlanner(Stream& stream,
                                              std::span<std::byte> workspace) const override {
    cudnnHandle_t handle = nullptr;
    INGOT_RETURN_IF_ERROR(api_.Check(api_.Create(&handle)));
    Session session{api_, stream, workspace, stream.gpu().Own(handle, api_.Destroy)};
    INGOT_RETURN_IF_ERROR(api_.Check(api_.SetStream(handle, stream.handle())));
    return std::make_unique<GraphPlanner>(std::move(session));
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
