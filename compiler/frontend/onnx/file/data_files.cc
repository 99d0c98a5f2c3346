#include "compiler/frontend/onnx/file/data_files.h"

#include <filesystem>
#include <set>
#include <string_view>

#include "compiler/frontend/onnx/file/upb_views.h"

namespace ingot::frontend::onnx {
namespace {

using Locations = std::set<std::string>;

void Collect(const onnx_GraphProto* graph, Locations& locations);

void Collect(const onnx_TensorProto* tensor, Locations& locations) {
  if (tensor == nullptr) return;
  for (const auto* entry : Repeated(onnx_TensorProto_external_data, tensor)) {
    if (View(onnx_StringStringEntryProto_key(entry)) != "location") continue;
    locations.emplace(View(onnx_StringStringEntryProto_value(entry)));
  }
}

void Collect(const onnx_SparseTensorProto* tensor, Locations& locations) {
  if (tensor == nullptr) return;
  Collect(onnx_SparseTensorProto_values(tensor), locations);
  Collect(onnx_SparseTensorProto_indices(tensor), locations);
}

void Collect(const onnx_AttributeProto* attribute, Locations& locations) {
  Collect(onnx_AttributeProto_t(attribute), locations);
  Collect(onnx_AttributeProto_sparse_tensor(attribute), locations);
  Collect(onnx_AttributeProto_g(attribute), locations);
}

void Collect(const onnx_NodeProto* node, Locations& locations) {
  for (const auto* each : Repeated(onnx_NodeProto_attribute, node)) Collect(each, locations);
}

void Collect(const onnx_GraphProto* graph, Locations& locations) {
  if (graph == nullptr) return;
  for (const auto* each : Repeated(onnx_GraphProto_node, graph)) Collect(each, locations);
  for (const auto* each : Repeated(onnx_GraphProto_initializer, graph)) Collect(each, locations);
  for (const auto* each : Repeated(onnx_GraphProto_sparse_initializer, graph)) {
    Collect(each, locations);
  }
}

void Collect(const onnx_FunctionProto* function, Locations& locations) {
  for (const auto* each : Repeated(onnx_FunctionProto_node, function)) Collect(each, locations);
  for (const auto* each : Repeated(onnx_FunctionProto_attribute_proto, function)) {
    Collect(each, locations);
  }
}

}  // namespace

Locations ExternalDataLocations(const onnx_ModelProto* model) {
  Locations locations;
  Collect(onnx_ModelProto_graph(model), locations);
  for (const auto* each : Repeated(onnx_ModelProto_functions, model)) Collect(each, locations);
  return locations;
}

std::vector<std::string> ExternalDataFiles(const onnx_ModelProto* model, const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path real_path = fs::canonical(path, ignored);
  std::vector<std::string> paths;
  for (const std::string& location : ExternalDataLocations(model)) {
    paths.push_back(fs::path(path).parent_path() / location);
    paths.push_back(real_path.parent_path() / location);
  }
  return paths;
}

}  // namespace ingot::frontend::onnx
