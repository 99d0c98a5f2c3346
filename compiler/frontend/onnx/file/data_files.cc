#include "compiler/frontend/onnx/file/data_files.h"

#include <filesystem>
#include <memory>
#include <set>
#include <string_view>

#include "base/files/file.h"
#include "compiler/frontend/builder/limits.h"
#include "compiler/frontend/onnx/file/upb_views.h"
#include "compiler/frontend/onnx/onnx-ml.upb.h"

namespace ingot {
namespace onnx {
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

Locations LocationsIn(std::string_view bytes) {
  const std::unique_ptr<upb_Arena, decltype(&upb_Arena_Free)> arena(upb_Arena_New(),
                                                                    upb_Arena_Free);
  const onnx_ModelProto* model = onnx_ModelProto_parse_ex(
      bytes.data(), bytes.size(), nullptr,
      upb_DecodeOptions_MaxDepth(12 * kMostNesting) | kUpb_DecodeOption_AliasString, arena.get());
  if (model == nullptr) return {};
  Locations locations;
  Collect(onnx_ModelProto_graph(model), locations);
  for (const auto* each : Repeated(onnx_ModelProto_functions, model)) Collect(each, locations);
  return locations;
}

}  // namespace
}  // namespace onnx

std::vector<std::string> ExternalDataFiles(const std::string& model_path) {
  namespace fs = std::filesystem;
  const Result<MappedFile> file = MappedFile::Open(model_path);
  if (!file.ok() || file->bytes().empty() || file->bytes().size() > INT32_MAX) return {};
  std::error_code ignored;
  const fs::path real_path = fs::canonical(model_path, ignored);
  std::vector<std::string> paths;
  for (const std::string& location : onnx::LocationsIn(AsText(file->bytes()))) {
    paths.push_back(fs::path(model_path).parent_path() / location);
    paths.push_back(real_path.parent_path() / location);
  }
  return paths;
}

}  // namespace ingot
