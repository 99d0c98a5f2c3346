// The mock of cuDNN: handles, the heuristic, plans and their execution.

#include <cudnn_graph.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>

#include "tests/cuda/mocks/cudnn_descriptor.h"
#include "tests/cuda/mocks/cudnn_operations.h"
#include "tests/cuda/mocks/rules.h"

struct cudnnContext {  // NOLINT(readability-identifier-naming)
  cudaStream_t stream = nullptr;
};

namespace ingot::mocks {
namespace {

struct Engine {
  std::vector<cudnnBackendNumericalNote_t> notes;
  int64_t workspace_bytes = 0;
  bool supported = true;  // The heuristic may list one that then refuses to make a plan.
  bool allowed = true;    // By Ingot's rules for numbers.
};

// The heuristic ranks first those that a careless caller would regret. Only the last is a fallback.
const std::vector<Engine> kEngines = {
    {.notes = {CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC},
     .allowed = false},
    {.notes = {CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS}, .allowed = false},
    {.notes = {CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION}, .allowed = false},
    {.workspace_bytes = int64_t{1} << 40},
    {.supported = false},
    {.notes = {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, .workspace_bytes = 4096},
    {}};

Descriptor& Of(cudnnBackendDescriptor_t handle) {
  Require(handle != nullptr, "a descriptor of cuDNN is null");
  return *static_cast<Descriptor*>(handle);
}

const Descriptor& EngineOfPlan(const Descriptor& plan) {
  return plan.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).child(CUDNN_ATTR_ENGINECFG_ENGINE);
}

const Engine& Traits(const Descriptor& engine) {
  return kEngines[engine.word(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)];
}

std::vector<Descriptor> Rank(const Descriptor& heuristic) {
  const Descriptor& graph = heuristic.child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  std::vector<Descriptor> configurations;
  if (!HasEngines(graph) || Fails("plan")) return configurations;
  if (Fails("dynamic shapes") &&
      graph.words.contains(CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED))
    return configurations;
  const bool fallback = heuristic.word(CUDNN_ATTR_ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_FALLBACK;
  if (fallback && NeedsTensorCores(graph)) return configurations;
  for (int64_t index = 0; index < std::ssize(kEngines); ++index) {
    if (fallback != (index + 1 == std::ssize(kEngines))) continue;
    const Descriptor engine{CUDNN_BACKEND_ENGINE_DESCRIPTOR,
                            true,
                            {{CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {index}}},
                            {{CUDNN_ATTR_ENGINE_OPERATION_GRAPH, {graph}}}};
    configurations.push_back(
        {CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, true, {}, {{CUDNN_ATTR_ENGINECFG_ENGINE, {engine}}}});
  }
  return configurations;
}

// The caller's array for an attribute's values.
struct Destination {
  template <typename T>
  cudnnStatus_t Fill(cudnnBackendAttributeType_t actual, const std::vector<T>& values) const {
    Require(type == actual, "an attribute is read as another type");
    *count = room == 0 ? std::ssize(values) : std::min(room, std::ssize(values));
    for (int64_t i = 0; i < std::min(room, *count); ++i) {
      if constexpr (std::is_same_v<T, Descriptor>) {
        Descriptor& target = Of(static_cast<cudnnBackendDescriptor_t*>(elements)[i]);
        Require(target.type == values[i].type && !target.finalized,
                "the caller creates the descriptors that it reads");
        target = values[i];
      } else {
        static_cast<T*>(elements)[i] = values[i];
      }
    }
    return CUDNN_STATUS_SUCCESS;
  }

  cudnnBackendAttributeType_t type;
  int64_t room;
  int64_t* count;
  void* elements;
};

// A tensor that is passed by value is read at once, into `scalars`.
std::map<int64_t, void*> Addresses(const Descriptor& graph, const Descriptor& arguments,
                                   std::deque<float>& scalars) {
  const Sizes& ids = arguments.words.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const Sizes& pointers = arguments.words.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  const std::map<int64_t, const Descriptor*> tensors = RealTensors(graph);
  Require(ids.size() == pointers.size() && ids.size() == tensors.size(),
          "each real tensor needs one address");
  std::map<int64_t, void*> addresses;
  for (const auto [id, tensor] : tensors) {
    const auto given = std::ranges::find(ids, id);
    Require(given != ids.end(), "tensor {} has no address", id);
    void* address = std::bit_cast<void*>(pointers[given - ids.begin()]);
    Require(IsAligned(address, tensor->word(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)),
            "tensor {} is less aligned than declared", id);
    const bool by_value = tensor->word(CUDNN_ATTR_TENSOR_IS_BY_VALUE) != 0;
    addresses[id] = by_value ? &scalars.emplace_back(*static_cast<const float*>(address)) : address;
  }
  return addresses;
}

}  // namespace
}  // namespace ingot::mocks

using namespace ingot::mocks;

size_t cudnnGetVersion() { return CUDNN_VERSION; }

const char* cudnnGetErrorString(cudnnStatus_t status) {
  return status == CUDNN_STATUS_NOT_SUPPORTED ? "CUDNN_STATUS_NOT_SUPPORTED"
                                              : "CUDNN_STATUS_NOT_INITIALIZED";
}

void cudnnGetLastErrorString(char* message, size_t max_size) {
  std::strncpy(message, "the mock declines", max_size);
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  LoadedDriver().RequireUncaptured("cudnnCreate");
  if (Fails("start")) return CUDNN_STATUS_NOT_INITIALIZED;
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* handle) {
  *handle = new Descriptor{type};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle) {
  delete &Of(handle);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* elements) {
  Of(handle).Set(name, type, count, elements);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle) {
  Descriptor& descriptor = Of(handle);
  descriptor.RequireComplete();
  RequireConsistent(descriptor);
  if (descriptor.type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) Log("plan cuDNN");
  if (descriptor.type == CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR) {
    Require(descriptor.child(CUDNN_ATTR_KERNEL_CACHE_OPERATION_GRAPH)
                    .word(CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED) != 0,
            "a kernel cache is for a graph with dynamic shapes");
    Log("kernel cache");
  }
  if (descriptor.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    LoadedDriver().RequireUncaptured("making a plan");
    if (!Traits(EngineOfPlan(descriptor)).supported) return CUDNN_STATUS_NOT_SUPPORTED;
  }
  descriptor.finalized = true;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room,
                                       int64_t* count, void* elements) {
  const Descriptor& descriptor = Of(handle);
  Require(descriptor.finalized, "attribute {} is read before its descriptor is finalised",
          int{name});
  const Destination destination{type, room, count, elements};
  switch (name) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS:
      return destination.Fill(CUDNN_TYPE_BACKEND_DESCRIPTOR, Rank(descriptor));
    case CUDNN_ATTR_ENGINECFG_ENGINE:
      return destination.Fill(CUDNN_TYPE_BACKEND_DESCRIPTOR, descriptor.children.at(name));
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
      return destination.Fill(CUDNN_TYPE_NUMERICAL_NOTE, Traits(descriptor).notes);
    default:
      Require(name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, "the mock lacks attribute {}",
              int{name});
      return destination.Fill(CUDNN_TYPE_INT64,
                              Sizes{Traits(EngineOfPlan(descriptor)).workspace_bytes});
  }
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t arguments) {
  Require(Of(plan).finalized && Of(arguments).finalized,
          "a plan and its arguments must be finalised");
  const Engine& engine = Traits(EngineOfPlan(Of(plan)));
  Require(engine.allowed, "an engine's numerical notes were ignored");
  const Descriptor& graph = EngineOfPlan(Of(plan)).child(CUDNN_ATTR_ENGINE_OPERATION_GRAPH);
  const auto scalars = std::make_shared<std::deque<float>>();
  const std::map<int64_t, void*> addresses = Addresses(graph, Of(arguments), *scalars);
  void* workspace = std::bit_cast<void*>(Of(arguments).word(CUDNN_ATTR_VARIANT_PACK_WORKSPACE));
  if (Fails(LoadedDriver().IsCapturing(handle->stream) ? "captured call" : "call")) {
    return CUDNN_STATUS_NOT_SUPPORTED;
  }
  Log("call cuDNN");
  LoadedDriver().Enqueue(handle->stream, [&engine, graph, addresses, scalars, workspace] {
    LoadedDriver().RequireOnDevice(workspace, engine.workspace_bytes, "the workspace");
    std::fill_n(static_cast<char*>(workspace), engine.workspace_bytes, -1);
    Compute(graph, addresses,
            std::ranges::count(engine.notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0);
  });
  return CUDNN_STATUS_SUCCESS;
}
