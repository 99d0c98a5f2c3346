#include "compiler/frontend/onnx/file/onnx_model.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/files/file.h"
#include "base/shapes/dim.h"
#include "compiler/frontend/builder/limits.h"
#include "compiler/frontend/builder/rejection.h"
#include "compiler/frontend/onnx/file/data_files.h"
#include "compiler/frontend/onnx/file/file_diagnosis.h"
#include "compiler/frontend/onnx/file/node_order.h"
#include "compiler/frontend/onnx/file/tensor_reader.h"
#include "compiler/frontend/onnx/file/upb_views.h"

namespace ingot::frontend::onnx {
namespace {

constexpr std::string_view kKindKey = "pkg.torch.export.graph_signature.InputSpec.kind";
constexpr std::string_view kOriginKey = "pkg.torch.onnx.fx_node";

struct Storage {
  MappedFile file;
  std::unique_ptr<upb_Arena, decltype(&upb_Arena_Free)> arena{upb_Arena_New(), upb_Arena_Free};
};

std::string_view Domain(upb_StringView name) { return View(name) == "ai.onnx" ? "" : View(name); }

Names ReadNames(std::span<const upb_StringView> texts) {
  Names names;
  for (const upb_StringView text : texts) names.push_back(View(text));
  return names;
}

std::map<std::string_view, std::string_view> ReadEntries(
    std::span<const onnx_StringStringEntryProto* const> protos) {
  std::map<std::string_view, std::string_view> entries;
  for (const onnx_StringStringEntryProto* entry : protos) {
    entries[View(onnx_StringStringEntryProto_key(entry))] =
        View(onnx_StringStringEntryProto_value(entry));
  }
  return entries;
}

// Of a domain that is imported twice, ONNX takes the higher version.
Opsets ReadOpsets(std::span<const onnx_OperatorSetIdProto* const> imports, Opsets inherited) {
  Opsets opsets;
  for (const onnx_OperatorSetIdProto* opset : imports) {
    int64_t& version = opsets[Domain(onnx_OperatorSetIdProto_domain(opset))];
    version = std::max(version, onnx_OperatorSetIdProto_version(opset));
  }
  opsets.merge(inherited);
  return opsets;
}

InputDef ReadInput(const onnx_ValueInfoProto* proto) {
  InputDef input{View(onnx_ValueInfoProto_name(proto))};
  const onnx_TypeProto* type = onnx_ValueInfoProto_type(proto);
  // An optional tensor has to be fed like any other.
  if (type != nullptr && onnx_TypeProto_has_optional_type(type)) {
    type = onnx_TypeProto_Optional_elem_type(onnx_TypeProto_optional_type(type));
  }
  if (type == nullptr || !onnx_TypeProto_has_tensor_type(type)) return input;
  const onnx_TypeProto_Tensor* tensor = onnx_TypeProto_tensor_type(type);
  input.element_type = onnx_TypeProto_Tensor_elem_type(tensor);
  const onnx_TensorShapeProto* shape = onnx_TypeProto_Tensor_shape(tensor);
  if (shape == nullptr) return input;
  input.shape.emplace();
  for (const onnx_TensorShapeProto_Dimension* dim : Repeated(onnx_TensorShapeProto_dim, shape)) {
    const bool fixed = onnx_TensorShapeProto_Dimension_has_dim_value(dim);
    input.shape->push_back({fixed ? onnx_TensorShapeProto_Dimension_dim_value(dim) : -1,
                            View(onnx_TensorShapeProto_Dimension_dim_param(dim))});
  }
  return input;
}

std::vector<SliceDef> ReadSlices(const onnx_NodeProto* node) {
  std::vector<SliceDef> slices;
  for (const auto* configuration : Repeated(onnx_NodeProto_device_configurations, node)) {
    for (const auto* spec :
         Repeated(onnx_NodeDeviceConfigurationProto_sharding_spec, configuration)) {
      slices.push_back({View(onnx_NodeDeviceConfigurationProto_configuration_id(configuration)),
                        View(onnx_ShardingSpecProto_tensor_name(spec))});
      for (const auto* dim : Repeated(onnx_ShardingSpecProto_sharded_dim, spec)) {
        Dim count = 1;  // Its products saturate.
        for (const auto* part : Repeated(onnx_ShardedDimProto_simple_sharding, dim)) {
          count = count * onnx_SimpleShardedDimProto_num_shards(part);
        }
        slices.back().counts[onnx_ShardedDimProto_axis(dim)] = count.constant();
      }
    }
  }
  return slices;
}

// Recurses as deep as graphs nest, which upb limits.
class GraphReader {
 public:
  explicit GraphReader(TensorReader tensors) : tensors_(std::move(tensors)) {}

  GraphDef ReadGraph(const onnx_GraphProto* proto) {
    GraphDef graph;
    for (const onnx_ValueInfoProto* input : Repeated(onnx_GraphProto_input, proto)) {
      graph.inputs.push_back(ReadInput(input));
    }
    const auto add_initializer = [&](const onnx_TensorProto* named, StoredTensor tensor) {
      const std::string_view name = named != nullptr ? View(onnx_TensorProto_name(named)) : "";
      if (!graph.initializers.emplace(name, std::move(tensor)).second) {
        Reject("two initializers are named '{}'", name);
      }
    };
    for (const onnx_TensorProto* tensor : Repeated(onnx_GraphProto_initializer, proto)) {
      add_initializer(tensor, tensors_.Read(tensor));
      if (onnx_TensorProto_data_type(tensor) != onnx_TensorProto_STRING) continue;
      const auto sizes = Repeated(onnx_TensorProto_dims, tensor);
      graph.strings[View(onnx_TensorProto_name(tensor))] = {
          {sizes.begin(), sizes.end()}, ReadNames(Repeated(onnx_TensorProto_string_data, tensor))};
    }
    for (const auto* sparse : Repeated(onnx_GraphProto_sparse_initializer, proto)) {
      add_initializer(onnx_SparseTensorProto_values(sparse), tensors_.ReadSparse(sparse));
    }
    for (const onnx_ValueInfoProto* info : Repeated(onnx_GraphProto_value_info, proto)) {
      const auto entries = ReadEntries(Repeated(onnx_ValueInfoProto_metadata_props, info));
      if (entries.contains(kKindKey)) {
        graph.kinds[View(onnx_ValueInfoProto_name(info))] = entries.at(kKindKey);
      }
    }
    for (const onnx_ValueInfoProto* output : Repeated(onnx_GraphProto_output, proto)) {
      graph.outputs.push_back(View(onnx_ValueInfoProto_name(output)));
    }
    ReadNodes(Repeated(onnx_GraphProto_node, proto), graph);
    return graph;
  }

  FunctionDef ReadFunction(const onnx_FunctionProto* proto, const Opsets& model_opsets) {
    FunctionDef function{
        .attributes = ReadNames(Repeated(onnx_FunctionProto_attribute, proto)),
        .defaults = ReadAttributes(Repeated(onnx_FunctionProto_attribute_proto, proto)),
        .opsets = ReadOpsets(Repeated(onnx_FunctionProto_opset_import, proto), model_opsets)};
    for (const upb_StringView name : Repeated(onnx_FunctionProto_input, proto)) {
      function.body.inputs.push_back({View(name)});
    }
    function.body.outputs = ReadNames(Repeated(onnx_FunctionProto_output, proto));
    ReadNodes(Repeated(onnx_FunctionProto_node, proto), function.body);
    return function;
  }

 private:
  void ReadNodes(std::span<const onnx_NodeProto* const> protos, GraphDef& graph) {
    for (const onnx_NodeProto* proto : protos) {
      NodeDef node{View(onnx_NodeProto_name(proto)),
                   Domain(onnx_NodeProto_domain(proto)),
                   View(onnx_NodeProto_op_type(proto)),
                   View(onnx_NodeProto_overload(proto)),
                   ReadNames(Repeated(onnx_NodeProto_input, proto)),
                   ReadNames(Repeated(onnx_NodeProto_output, proto)),
                   ReadAttributes(Repeated(onnx_NodeProto_attribute, proto)),
                   ReadSlices(proto),
                   ReadEntries(Repeated(onnx_NodeProto_metadata_props, proto))[kOriginKey]};
      if (node.name.empty() && !node.outputs.empty()) node.name = node.outputs[0];
      graph.nodes.push_back(std::move(node));
    }
    OrderNodes(graph);
  }

  std::vector<Attribute> ReadAttributes(std::span<const onnx_AttributeProto* const> protos) {
    std::vector<Attribute> attributes;
    for (const onnx_AttributeProto* proto : protos) {
      attributes.push_back({View(onnx_AttributeProto_name(proto)),
                            View(onnx_AttributeProto_ref_attr_name(proto)), ReadValue(proto)});
    }
    return attributes;
  }

  decltype(Attribute::value) ReadValue(const onnx_AttributeProto* proto) {
    if (onnx_AttributeProto_has_t(proto)) return tensors_.Read(onnx_AttributeProto_t(proto));
    if (onnx_AttributeProto_has_sparse_tensor(proto)) {
      return tensors_.ReadSparse(onnx_AttributeProto_sparse_tensor(proto));
    }
    if (onnx_AttributeProto_has_g(proto)) {
      return std::make_shared<const GraphDef>(ReadGraph(onnx_AttributeProto_g(proto)));
    }
    const auto ints = Repeated(onnx_AttributeProto_ints, proto);
    const auto floats = Repeated(onnx_AttributeProto_floats, proto);
    switch (onnx_AttributeProto_type(proto)) {
      case onnx_AttributeProto_INT:
        return onnx_AttributeProto_i(proto);
      case onnx_AttributeProto_FLOAT:
        return double{onnx_AttributeProto_f(proto)};
      case onnx_AttributeProto_STRING:
        return View(onnx_AttributeProto_s(proto));
      case onnx_AttributeProto_INTS:
        return Sizes(ints.begin(), ints.end());
      case onnx_AttributeProto_FLOATS:
        return std::vector<double>(floats.begin(), floats.end());
      case onnx_AttributeProto_STRINGS:
        return ReadNames(Repeated(onnx_AttributeProto_strings, proto));
      default:
        return {};
    }
  }

  TensorReader tensors_;
};

// Null if the file is no such message.
template <typename Parse>
auto ParseFile(Parse parse, const Storage& storage) {
  const std::string_view bytes = AsText(storage.file.bytes());
  // A subgraph lies three messages deeper. The importer has the better error for too many.
  const int options = upb_DecodeOptions_MaxDepth(12 * kMostNesting) | kUpb_DecodeOption_AliasString;
  return !bytes.empty() && bytes.size() <= std::numeric_limits<int32_t>::max()
             ? parse(bytes.data(), bytes.size(), nullptr, options, storage.arena.get())
             : nullptr;
}

void AddFunction(const onnx_FunctionProto* function, GraphReader& reader, Model& model) {
  const OperatorId id{Domain(onnx_FunctionProto_domain(function)),
                      View(onnx_FunctionProto_name(function)),
                      View(onnx_FunctionProto_overload(function))};
  if (!model.functions.emplace(id, reader.ReadFunction(function, model.opsets)).second) {
    Reject("the function '{}' is defined twice", std::get<1>(id));
  }
}

}  // namespace

Model ReadFunctions(const std::string& path) {
  const auto storage = std::make_shared<Storage>(ValueOrReject(MappedFile::Open(path)));
  GraphReader reader(TensorReader(path, storage));
  Model library{.storage = storage};
  // A model's first field is a number, so only a function has a name there.
  const onnx_FunctionProto* alone = ParseFile(onnx_FunctionProto_parse_ex, *storage);
  if (alone != nullptr && onnx_FunctionProto_has_name(alone)) {
    AddFunction(alone, reader, library);
  } else if (const onnx_ModelProto* proto = ParseFile(onnx_ModelProto_parse_ex, *storage)) {
    library.opsets = ReadOpsets(Repeated(onnx_ModelProto_opset_import, proto), {});
    for (const onnx_FunctionProto* function : Repeated(onnx_ModelProto_functions, proto)) {
      AddFunction(function, reader, library);
    }
  }
  if (library.functions.empty()) {
    Reject("'{}' is neither a shared library nor an ONNX file with functions", path);
  }
  return library;
}

Model ReadModel(const std::string& path) {
  const auto storage = std::make_shared<Storage>(ValueOrReject(MappedFile::Open(path)));
  const std::string_view bytes = AsText(storage->file.bytes());
  const onnx_ModelProto* proto = ParseFile(onnx_ModelProto_parse_ex, *storage);
  if (proto == nullptr || !onnx_ModelProto_has_graph(proto) ||
      Repeated(onnx_ModelProto_opset_import, proto).empty()) {
    Reject("'{}' is {}", path, DiagnoseModelFile(bytes));
  }

  GraphReader reader(TensorReader(path, storage));
  Model model{.graph = reader.ReadGraph(onnx_ModelProto_graph(proto)),
              .opsets = ReadOpsets(Repeated(onnx_ModelProto_opset_import, proto), {}),
              .file = bytes,
              .proto = proto,
              .storage = storage,
              .data_files = ExternalDataFiles(proto, path),
              .producer = View(onnx_ModelProto_producer_name(proto)),
              .metadata = ReadEntries(Repeated(onnx_ModelProto_metadata_props, proto))};
  model.metadata.merge(
      ReadEntries(Repeated(onnx_GraphProto_metadata_props, onnx_ModelProto_graph(proto))));
  for (const onnx_TrainingInfoProto* info : Repeated(onnx_ModelProto_training_info, proto)) {
    const onnx_GraphProto* graph = onnx_TrainingInfoProto_algorithm(info);
    if (graph == nullptr) continue;
    model.algorithms[View(onnx_GraphProto_name(graph))] = {
        reader.ReadGraph(graph),
        ReadEntries(Repeated(onnx_TrainingInfoProto_update_binding, info))};
  }
  for (const onnx_FunctionProto* function : Repeated(onnx_ModelProto_functions, proto)) {
    AddFunction(function, reader, model);
  }
  for (const auto* configuration : Repeated(onnx_ModelProto_configuration, proto)) {
    model.configurations.emplace(View(onnx_DeviceConfigurationProto_name(configuration)),
                                 onnx_DeviceConfigurationProto_num_devices(configuration));
  }
  return model;
}

}  // namespace ingot::frontend::onnx
