#include "compiler/frontend/onnx/testing/model_writer.h"

#include <algorithm>
#include <utility>

#include "base/files/file.h"
#include "compiler/frontend/onnx/file/upb_views.h"

namespace ingot::frontend::onnx {

HostTensor MakeTensor(ElementType type, Sizes sizes, const std::vector<double>& elements) {
  HostTensor tensor(type, std::move(sizes));
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.Set(i, elements.at(i));
  return tensor;
}

ModelWriter::ModelWriter(int opset)
    : owner_(upb_Arena_New(), upb_Arena_Free),
      arena_(owner_.get()),
      model_(onnx_ModelProto_new(arena_)),
      graph_(onnx_ModelProto_mutable_graph(model_, arena_)) {
  onnx_ModelProto_set_ir_version(model_, onnx_IR_VERSION);
  onnx_OperatorSetIdProto_set_version(onnx_ModelProto_add_opset_import(model_, arena_), opset);
}

upb_StringView ModelWriter::Copy(std::string_view text) const {
  auto* copy = static_cast<char*>(upb_Arena_Malloc(arena_, text.size()));
  std::ranges::copy(text, copy);
  return {copy, text.size()};
}

ModelWriter& ModelWriter::Input(const std::string& name, const std::vector<DeclaredSize>& shape,
                                ElementType type) {
  onnx_ValueInfoProto* input = onnx_GraphProto_add_input(graph_, arena_);
  onnx_ValueInfoProto_set_name(input, Copy(name));
  onnx_TypeProto_Tensor* tensor =
      onnx_TypeProto_mutable_tensor_type(onnx_ValueInfoProto_mutable_type(input, arena_), arena_);
  onnx_TypeProto_Tensor_set_elem_type(tensor, static_cast<int32_t>(type));
  onnx_TensorShapeProto* dims = onnx_TypeProto_Tensor_mutable_shape(tensor, arena_);
  for (const DeclaredSize& size : shape) {
    onnx_TensorShapeProto_Dimension* dim = onnx_TensorShapeProto_add_dim(dims, arena_);
    if (const auto* label = std::get_if<std::string>(&size)) {
      onnx_TensorShapeProto_Dimension_set_dim_param(dim, Copy(*label));
    } else {
      onnx_TensorShapeProto_Dimension_set_dim_value(dim, std::get<int>(size));
    }
  }
  return *this;
}

onnx_TensorProto* ModelWriter::AddInitializer(const std::string& name, ElementType type,
                                              const Sizes& sizes) {
  onnx_TensorProto* tensor = onnx_GraphProto_add_initializer(graph_, arena_);
  onnx_TensorProto_set_name(tensor, Copy(name));
  onnx_TensorProto_set_data_type(tensor, static_cast<int32_t>(type));
  for (const int64_t size : sizes) onnx_TensorProto_add_dims(tensor, size, arena_);
  return tensor;
}

ModelWriter& ModelWriter::Initializer(const std::string& name, const HostTensor& tensor) {
  onnx_TensorProto_set_raw_data(AddInitializer(name, tensor.type(), tensor.sizes()),
                                Copy(AsText(tensor.bytes())));
  return *this;
}

ModelWriter& ModelWriter::Ints(const std::string& name, const Sizes& vector) {
  onnx_TensorProto* tensor = AddInitializer(name, ElementType::kI64, {std::ssize(vector)});
  for (const int64_t element : vector) onnx_TensorProto_add_int64_data(tensor, element, arena_);
  return *this;
}

ModelWriter& ModelWriter::Int(const std::string& name, int64_t scalar) {
  onnx_TensorProto_add_int64_data(AddInitializer(name, ElementType::kI64, {}), scalar, arena_);
  return *this;
}

ModelWriter& ModelWriter::External(const std::string& name, const Sizes& sizes,
                                   const std::map<std::string, std::string>& fields) {
  onnx_TensorProto* tensor = AddInitializer(name, ElementType::kF32, sizes);
  onnx_TensorProto_set_data_location(tensor, onnx_TensorProto_EXTERNAL);
  for (const auto& [key, value] : fields) {
    onnx_StringStringEntryProto* entry = onnx_TensorProto_add_external_data(tensor, arena_);
    onnx_StringStringEntryProto_set_key(entry, Copy(key));
    onnx_StringStringEntryProto_set_value(entry, Copy(value));
  }
  return *this;
}

void ModelWriter::SetAttribute(onnx_AttributeProto* attribute, const AttributeValue& value) const {
  if (const auto* integer = std::get_if<int>(&value)) {
    onnx_AttributeProto_set_type(attribute, onnx_AttributeProto_INT);
    onnx_AttributeProto_set_i(attribute, *integer);
  } else if (const auto* real = std::get_if<double>(&value)) {
    onnx_AttributeProto_set_type(attribute, onnx_AttributeProto_FLOAT);
    onnx_AttributeProto_set_f(attribute, static_cast<float>(*real));
  } else if (const auto* list = std::get_if<Sizes>(&value)) {
    onnx_AttributeProto_set_type(attribute, onnx_AttributeProto_INTS);
    for (const int64_t entry : *list) onnx_AttributeProto_add_ints(attribute, entry, arena_);
  } else if (const auto* subgraph = std::get_if<ModelWriter*>(&value)) {
    upb_Arena_Fuse(arena_, (*subgraph)->arena_);
    onnx_AttributeProto_set_type(attribute, onnx_AttributeProto_GRAPH);
    onnx_AttributeProto_set_g(attribute, (*subgraph)->graph_);
  } else if (const auto& text = std::get<std::string>(value); text.starts_with('@')) {
    onnx_AttributeProto_set_ref_attr_name(attribute, Copy(text.substr(1)));
  } else {
    onnx_AttributeProto_set_type(attribute, onnx_AttributeProto_STRING);
    onnx_AttributeProto_set_s(attribute, Copy(text));
  }
}

ModelWriter& ModelWriter::Node(const std::string& type, const Names& inputs, const Names& outputs,
                               const Attributes& attributes) {
  onnx_NodeProto* node = onnx_GraphProto_add_node(graph_, arena_);
  const size_t colon = type.find(':');
  if (colon != std::string::npos) onnx_NodeProto_set_domain(node, Copy(type.substr(0, colon)));
  onnx_NodeProto_set_op_type(node, Copy(type.substr(colon + 1)));
  for (const std::string& input : inputs) onnx_NodeProto_add_input(node, Copy(input), arena_);
  for (const std::string& output : outputs) onnx_NodeProto_add_output(node, Copy(output), arena_);
  for (const auto& [name, value] : attributes) {
    onnx_AttributeProto* attribute = onnx_NodeProto_add_attribute(node, arena_);
    onnx_AttributeProto_set_name(attribute, Copy(name));
    SetAttribute(attribute, value);
  }
  return *this;
}

ModelWriter& ModelWriter::Output(const std::string& name) {
  onnx_ValueInfoProto_set_name(onnx_GraphProto_add_output(graph_, arena_), Copy(name));
  return *this;
}

ModelWriter& ModelWriter::Function(const std::string& name, const ModelWriter& body) {
  upb_Arena_Fuse(arena_, body.arena_);
  onnx_FunctionProto* function = onnx_ModelProto_add_functions(model_, arena_);
  onnx_FunctionProto_set_domain(function, Copy("local"));
  onnx_FunctionProto_set_name(function, Copy(name));
  for (const onnx_ValueInfoProto* input : Repeated(onnx_GraphProto_input, body.graph_)) {
    onnx_FunctionProto_add_input(function, onnx_ValueInfoProto_name(input), arena_);
  }
  for (const onnx_ValueInfoProto* output : Repeated(onnx_GraphProto_output, body.graph_)) {
    onnx_FunctionProto_add_output(function, onnx_ValueInfoProto_name(output), arena_);
  }
  size_t count = 0;
  onnx_NodeProto** nodes = onnx_GraphProto_mutable_node(body.graph_, &count);
  std::copy_n(nodes, count, onnx_FunctionProto_resize_node(function, count, arena_));
  return *this;
}

std::string ModelWriter::Serialize() const {
  size_t size = 0;
  const char* bytes = onnx_ModelProto_serialize(model_, arena_, &size);
  return {bytes, size};
}

}  // namespace ingot::frontend::onnx
