#include "runtime/cuda/libraries/cudnn/planner.h"

#include "base/text/units.h"

namespace ingot::cuda {
namespace {

// The first version with kernel caches that take an operation graph.
constexpr size_t kFirstWithKernelCache = 90'500;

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

}  // namespace

Result<CudnnPlan> CudnnPlanner::Plan(const Call& call) {
  if (call.form().is_attention()) return PlanAttention(call);
  Result<CudnnPlan> plan = Complete(call, {});
  // The engines that fuse a bias in true f32 all want a residual, so they are given zeros.
  if (!plan.ok() && call.has(Role::kBias) && !call.has(Role::kResidual))
    return Complete(call, {.adds_to_result = true});
  return plan;
}

// Only some versions have attention with dynamic shapes: 9.19 does, and 9.13 and 9.28 do not. The
// others compile for each size. Batches come in few sizes, but lengths may be new in every run.
Result<CudnnPlan> CudnnPlanner::PlanAttention(const Call& call) {
  using enum manifest::LibraryCall::Variation;
  const manifest::LibraryCall::Variation variation = call.form().variation;
  if (variation != kNone && api_.GetVersion() >= kFirstWithKernelCache) {
    Result<CudnnPlan> plan = Complete(call, {.has_dynamic_shapes = true});
    if (plan.ok()) return plan;
  }
  if (variation == kLengths && !target_.compiles_for_each_length) {
    return Failed(
        "this version has no engine for it with dynamic shapes, and would compile for "
        "each length");
  }
  return Complete(call, {});
}

Result<Descriptor> CudnnPlanner::AddGraph(const Call& call, CudnnPlan& plan) const {
  Descriptors& parts = plan.owners.emplace_front(NewDescriptors());
  CudnnGraphBuilder builder(call, parts);
  INGOT_RETURN_IF_ERROR(call.form().is_attention() ? AddAttention(builder, api_.GetVersion())
                                                   : AddConvolution(builder, plan.adds_to_result));
  INGOT_ASSIGN_OR_RETURN(plan.graph, builder.Finish());
  const Descriptor graph = parts.Make(
      CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
      {{CUDNN_ATTR_OPERATIONGRAPH_OPS, plan.graph.operations},
       Optional(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, target_.handle),
       Optional(CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED, plan.has_dynamic_shapes)});
  INGOT_RETURN_IF_ERROR(parts.status());
  return graph;
}

// Null if there is none to be had, which costs only time.
Descriptor CudnnPlanner::KernelCacheFor(const Call& call) {
  const auto [known, is_new] = kernel_caches_.try_emplace(call.FormKey());
  auto& [first, cache] = known->second;
  if (!is_new) return cache;
  if (const Result<Descriptor> graph = AddGraph(call, first); graph.ok()) {
    Descriptors& owner = first.owners.front();
    cache = owner.Make(CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR,
                       {{CUDNN_ATTR_KERNEL_CACHE_OPERATION_GRAPH, *graph}});
    if (!owner.status().ok()) cache = {};
  }
  return cache;
}

// Takes the first engine that serves: of those that the heuristic ranks, then of the general ones.
Result<CudnnPlan> CudnnPlanner::Complete(const Call& call, CudnnPlan plan) {
  INGOT_ASSIGN_OR_RETURN(const Descriptor graph, AddGraph(call, plan));
  const Descriptor cache = plan.has_dynamic_shapes ? KernelCacheFor(call) : Descriptor();
  Status refusal = Failed("it has no engine");
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    Descriptors search = NewDescriptors();
    const Descriptor heuristic =
        search.Make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                    {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph},
                     {CUDNN_ATTR_ENGINEHEUR_MODE, mode},
                     Optional(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, target_.properties)});
    const int64_t count = search.Count<Descriptor>(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS);
    for (const Descriptor configuration : search.GetDescriptors(
             heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count)) {
      refusal = Adopt(call, configuration, cache, plan);
      if (refusal.ok()) {
        plan.owners.insert(std::next(plan.owners.begin()), std::move(search));
        return plan;
      }
      ++plan.rank;
    }
    if (!search.status().ok()) refusal = search.status();
  }
  return refusal;
}

Status CudnnPlanner::Adopt(const Call& call, Descriptor configuration, Descriptor cache,
                           CudnnPlan& plan) const {
  Descriptors attempt = NewDescriptors();
  for (const Descriptor engine : attempt.GetDescriptors(configuration, CUDNN_ATTR_ENGINECFG_ENGINE,
                                                        CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)) {
    for (const auto note : attempt.Get<cudnnBackendNumericalNote_t>(
             engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT)) {
      if (!Allowed(note, call))
        return Failed("its last engine has the numerical note {}", static_cast<int>(note));
    }
  }
  plan.plan = attempt.Make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                           {{CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration},
                            Optional(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, target_.handle),
                            Optional(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, target_.properties),
                            Optional(CUDNN_ATTR_EXECUTION_PLAN_KERNEL_CACHE, cache)});
  const std::vector<int64_t> bytes =
      attempt.Get<int64_t>(plan.plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 1);
  INGOT_RETURN_IF_ERROR(attempt.status());
  plan.workspace_bytes = plan.graph.own_workspace_bytes + (bytes.empty() ? 0 : bytes[0]);
  if (plan.workspace_bytes > target_.workspace_limit)
    return Failed("its last engine needs {} of workspace", FormatSize(plan.workspace_bytes));
  plan.owners.push_front(std::move(attempt));
  return {};
}

}  // namespace ingot::cuda
