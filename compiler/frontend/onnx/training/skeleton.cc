#include "compiler/frontend/onnx/training/skeleton.h"

#include <set>

#include "base/hash.h"
#include "base/text/join.h"
#include "compiler/frontend/builder/limits.h"
#include "compiler/frontend/onnx/file/upb_views.h"
#include "compiler/frontend/onnx/training/module_record.h"

namespace ingot::frontend::onnx {
namespace {

// Unless other nodes read what it gives in training alone.
void SetForInference(onnx_NodeProto* node, const std::set<std::string_view>& read,
                     upb_Arena* arena) {
  const std::string_view type = View(onnx_NodeProto_op_type(node));
  if (type == "Dropout" && Repeated(onnx_NodeProto_input, node).size() > 2) {
    onnx_NodeProto_resize_input(node, 2, arena);
  }
  const auto outputs = Repeated(onnx_NodeProto_output, node);
  const auto is_read = [&](upb_StringView output) { return read.contains(View(output)); };
  if (type != "BatchNormalization" || outputs.empty() ||
      std::ranges::any_of(outputs.subspan(1), is_read)) {
    return;
  }
  onnx_NodeProto_resize_output(node, 1, arena);
  for (onnx_AttributeProto* attribute : Mutable(onnx_NodeProto_mutable_attribute, node)) {
    if (View(onnx_AttributeProto_name(attribute)) == "training_mode") {
      onnx_AttributeProto_set_i(attribute, 0);
    }
  }
}

bool IsExternal(const onnx_TensorProto* tensor) {
  return tensor != nullptr && onnx_TensorProto_data_location(tensor) == onnx_TensorProto_EXTERNAL;
}

bool HasExternalData(const onnx_GraphProto* graph);

bool HasExternalData(std::span<const onnx_NodeProto* const> nodes) {
  for (const onnx_NodeProto* node : nodes) {
    for (const onnx_AttributeProto* attribute : Repeated(onnx_NodeProto_attribute, node)) {
      if (IsExternal(onnx_AttributeProto_t(attribute))) return true;
      if (HasExternalData(onnx_AttributeProto_g(attribute))) return true;
    }
  }
  return false;
}

bool HasExternalData(const onnx_GraphProto* graph) {
  return graph != nullptr &&
         (HasExternalData(Repeated(onnx_GraphProto_node, graph)) ||
          std::ranges::any_of(Repeated(onnx_GraphProto_initializer, graph), IsExternal));
}

bool HasExternalData(const onnx_ModelProto* model) {
  for (const onnx_FunctionProto* function : Repeated(onnx_ModelProto_functions, model)) {
    if (HasExternalData(Repeated(onnx_FunctionProto_node, function))) return true;
  }
  return HasExternalData(onnx_ModelProto_graph(model));
}

std::string DigestOf(const HostTensor& tensor) {
  return Join(tensor.sizes(), "x") + Hash(tensor.bytes()).Hex();
}

// Of every tensor in the graph and in its subgraphs, except for these initializers of its own.
std::string DigestsOfTensors(const GraphDef& graph, const Weights& omitted) {
  std::string digests;
  for (const auto& [name, tensor] : graph.initializers) {
    if (tensor.ok() && !omitted.contains(name)) digests += DigestOf(*tensor);
  }
  for (const NodeDef& node : graph.nodes) {
    for (const Attribute& attribute : node.attributes) {
      if (const auto* tensor = std::get_if<StoredTensor>(&attribute.value);
          tensor && tensor->ok()) {
        digests += DigestOf(**tensor);
      } else if (const auto* body = std::get_if<Subgraph>(&attribute.value)) {
        digests += DigestsOfTensors(**body, {});
      }
    }
  }
  return digests;
}

struct StrippedFile {
  std::string bytes;
  bool has_external_data;
  std::string step_graphs;
};

std::string DigestOfAlgorithms(const onnx_ModelProto* model, upb_Arena* arena) {
  std::string digests;
  for (const onnx_TrainingInfoProto* info : Repeated(onnx_ModelProto_training_info, model)) {
    size_t size = 0;
    const char* bytes = onnx_TrainingInfoProto_serialize_ex(
        info, upb_EncodeOptions_MaxDepth(12 * kMostNesting), arena, &size);
    if (bytes == nullptr) throw std::bad_alloc();
    digests += Hash(std::string_view(bytes, size)).Hex();
  }
  return digests.empty() ? "" : Hash(digests).Hex();
}

StrippedFile Strip(const Model& model, const Weights& omitted) {
  const std::unique_ptr<upb_Arena, decltype(&upb_Arena_Free)> arena(upb_Arena_New(),
                                                                    upb_Arena_Free);
  onnx_ModelProto* proto = onnx_ModelProto_parse_ex(
      model.file.data(), model.file.size(), nullptr,
      upb_DecodeOptions_MaxDepth(12 * kMostNesting) | kUpb_DecodeOption_AliasString, arena.get());
  if (proto == nullptr) throw std::bad_alloc();
  onnx_GraphProto* graph = onnx_ModelProto_mutable_graph(proto, arena.get());

  const auto initializers = Mutable(onnx_GraphProto_mutable_initializer, graph);
  const auto removed = std::ranges::remove_if(initializers, [&](const onnx_TensorProto* tensor) {
    return omitted.contains(View(onnx_TensorProto_name(tensor)));
  });
  onnx_GraphProto_resize_initializer(graph, initializers.size() - removed.size(), arena.get());
  const auto sparse = Mutable(onnx_GraphProto_mutable_sparse_initializer, graph);
  const auto made_dense = std::ranges::remove_if(sparse, [&](const onnx_SparseTensorProto* tensor) {
    const onnx_TensorProto* values = onnx_SparseTensorProto_values(tensor);
    return values != nullptr && omitted.contains(View(onnx_TensorProto_name(values)));
  });
  onnx_GraphProto_resize_sparse_initializer(graph, sparse.size() - made_dense.size(), arena.get());

  std::set<std::string_view> read(model.graph.outputs.begin(), model.graph.outputs.end());
  for (const NodeDef& node : model.graph.nodes) read.insert(node.inputs.begin(), node.inputs.end());
  read.erase("");
  for (onnx_NodeProto* node : Mutable(onnx_GraphProto_mutable_node, graph)) {
    // Beside a graph for training, the main one is for inference already.
    if (!model.algorithms.contains(kTrainingGraph)) SetForInference(node, read, arena.get());
  }

  size_t size = 0;
  const char* bytes = onnx_ModelProto_serialize_ex(
      proto, upb_EncodeOptions_MaxDepth(12 * kMostNesting), arena.get(), &size);
  if (bytes == nullptr) throw std::bad_alloc();
  return {std::string(bytes, size), HasExternalData(proto), DigestOfAlgorithms(proto, arena.get())};
}

}  // namespace

Skeleton MakeSkeleton(const Model& model, const Weights& parameters, const Weights& bound) {
  std::string digests;
  for (const auto& [name, tensor] : bound) {
    if (!parameters.contains(name)) digests += name + DigestOf(tensor);
  }
  StrippedFile stripped = Strip(model, parameters);
  Skeleton skeleton{.step_graphs = stripped.step_graphs};
  if (stripped.has_external_data) {
    digests += Hash(stripped.bytes).Hex() + DigestsOfTensors(model.graph, parameters);
    for (const auto& [id, function] : model.functions)
      digests += DigestsOfTensors(function.body, {});
  } else {
    skeleton.file = std::move(stripped.bytes);
  }
  if (!digests.empty()) skeleton.remainder = Hash(digests).Hex();
  return skeleton;
}

}  // namespace ingot::frontend::onnx
