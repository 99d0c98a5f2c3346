#include "compiler/frontend/onnx/file/declaration_reader.h"

#include <array>
#include <format>

#include "compiler/frontend/onnx/file/data_files.h"
#include "compiler/frontend/onnx/file/upb_views.h"

namespace ingot::frontend::onnx {
namespace {

// In the order of TensorProto.DataType.
constexpr auto kElementNames = std::to_array<std::string_view>(
    {"undefined",      "float",      "uint8",          "int8",       "uint16",    "int16",
     "int32",          "int64",      "string",         "bool",       "float16",   "double",
     "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
     "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
     "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"});

std::string Text(upb_StringView text) { return std::string(View(text)); }

std::string_view ElementName(size_t number) {
  return kElementNames[number < kElementNames.size() ? number : 0];
}

// Recurses as deep as types nest, which upb limits.
std::string TypeName(const onnx_TypeProto* type) {
  if (type == nullptr) return "";
  if (const auto* tensor = onnx_TypeProto_tensor_type(type)) {
    return std::format("tensor({})", ElementName(onnx_TypeProto_Tensor_elem_type(tensor)));
  }
  if (const auto* sequence = onnx_TypeProto_sequence_type(type)) {
    return std::format("seq({})", TypeName(onnx_TypeProto_Sequence_elem_type(sequence)));
  }
  if (const auto* optional = onnx_TypeProto_optional_type(type)) {
    return std::format("optional({})", TypeName(onnx_TypeProto_Optional_elem_type(optional)));
  }
  if (const auto* map = onnx_TypeProto_map_type(type)) {
    return std::format("map({},{})", ElementName(onnx_TypeProto_Map_key_type(map)),
                       TypeName(onnx_TypeProto_Map_value_type(map)));
  }
  return "";
}

// Null unless the type is a tensor, or an optional one, that declares its shape.
const onnx_TensorShapeProto* ShapeOf(const onnx_TypeProto* type) {
  if (type == nullptr) return nullptr;
  if (const auto* optional = onnx_TypeProto_optional_type(type)) {
    return ShapeOf(onnx_TypeProto_Optional_elem_type(optional));
  }
  const onnx_TypeProto_Tensor* tensor = onnx_TypeProto_tensor_type(type);
  return tensor != nullptr ? onnx_TypeProto_Tensor_shape(tensor) : nullptr;
}

DeclaredAxis ReadAxis(const onnx_TensorShapeProto_Dimension* dim) {
  const bool is_fixed = onnx_TensorShapeProto_Dimension_has_dim_value(dim);
  return {is_fixed ? onnx_TensorShapeProto_Dimension_dim_value(dim) : -1,
          Text(onnx_TensorShapeProto_Dimension_dim_param(dim)),
          Text(onnx_TensorShapeProto_Dimension_denotation(dim))};
}

DeclaredValue ReadValue(const onnx_ValueInfoProto* proto) {
  const onnx_TypeProto* type = onnx_ValueInfoProto_type(proto);
  DeclaredValue value{Text(onnx_ValueInfoProto_name(proto)), TypeName(type)};
  if (const onnx_TensorShapeProto* shape = ShapeOf(type)) {
    value.shape.emplace();
    for (const auto* dim : Repeated(onnx_TensorShapeProto_dim, shape)) {
      value.shape->push_back(ReadAxis(dim));
    }
  }
  return value;
}

}  // namespace

Declaration ReadDeclaration(const Model& model) {
  const onnx_ModelProto* proto = model.proto;
  const onnx_GraphProto* graph = onnx_ModelProto_graph(proto);
  Declaration declared{.producer = std::string(model.producer),
                       .domain = Text(onnx_ModelProto_domain(proto)),
                       .description = Text(onnx_ModelProto_doc_string(proto)),
                       .graph_name = Text(onnx_GraphProto_name(graph)),
                       .graph_description = Text(onnx_GraphProto_doc_string(graph)),
                       .external_data = ExternalDataLocations(proto)};
  if (onnx_ModelProto_has_model_version(proto)) {
    declared.version = onnx_ModelProto_model_version(proto);
  }
  for (const auto* entry : Repeated(onnx_ModelProto_metadata_props, proto)) {
    declared.metadata[Text(onnx_StringStringEntryProto_key(entry))] =
        Text(onnx_StringStringEntryProto_value(entry));
  }
  for (const auto* input : Repeated(onnx_GraphProto_input, graph)) {
    DeclaredValue& value = declared.inputs.emplace_back(ReadValue(input));
    value.has_initializer = model.graph.initializers.contains(value.name);
  }
  for (const auto* output : Repeated(onnx_GraphProto_output, graph)) {
    declared.outputs.push_back(ReadValue(output));
  }
  return declared;
}

}  // namespace ingot::frontend::onnx
