// An ONNX file as plain structs. Their strings and tensors point into the mapped file.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_FILE_ONNX_MODEL_H_
#define INGOT_COMPILER_FRONTEND_ONNX_FILE_ONNX_MODEL_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "base/status.h"
#include "compiler/frontend/onnx/file/narrow_type.h"
#include "ops/evaluator/host_tensor.h"

// NOLINTBEGIN(readability-identifier-naming): the names are those of C headers.
struct ingot_op;
struct onnx_ModelProto;
// NOLINTEND(readability-identifier-naming)

namespace ingot::frontend::onnx {

struct GraphDef;
struct KernelLibrary;

struct TensorDef : HostTensor {
  const NarrowType* narrow = nullptr;  // If the elements are in the carrier of such a type.
};

using Names = std::vector<std::string_view>;
// A tensor that cannot be read is an error only once something uses it.
using StoredTensor = Result<TensorDef>;
using Subgraph = std::shared_ptr<const GraphDef>;

struct Attribute {
  std::string_view name;
  // In the body of a function: the caller's attribute that supplies the value.
  std::string_view reference;
  std::variant<std::monostate, int64_t, double, std::string_view, Sizes, std::vector<double>, Names,
               StoredTensor, Subgraph>
      value;
};

// Domain, type and overload. The default domain is empty.
using OperatorId = std::tuple<std::string_view, std::string_view, std::string_view>;
// The version of each domain.
using Opsets = std::map<std::string_view, int64_t>;

// One of ONNX's sharding annotations: into how many slices each of some axes of a tensor is cut.
struct SliceDef {
  std::string_view configuration;
  std::string_view tensor;
  std::map<int64_t, int64_t> counts;
};

struct NodeDef {
  std::string_view name;  // For an unnamed node, that of its first output.
  std::string_view domain;
  std::string_view type;
  std::string_view overload;
  Names inputs;  // An empty name is an omitted value.
  Names outputs;
  std::vector<Attribute> attributes;
  std::vector<SliceDef> slices;
  std::string_view origin;  // The call that PyTorch's exporter made it from, as text.

  OperatorId id() const { return {domain, type, overload}; }
};

struct DeclaredDim {
  int64_t size = -1;  // Negative if dynamic.
  std::string_view label;
};

struct InputDef {
  std::string_view name;
  std::optional<int32_t> element_type;  // Nothing unless the input is a tensor.
  std::optional<std::vector<DeclaredDim>> shape;
};

struct StringTensor {
  Sizes sizes;
  Names elements;
};

struct GraphDef {
  std::vector<InputDef> inputs;
  std::map<std::string_view, StoredTensor> initializers;
  std::map<std::string_view, StringTensor> strings;  // The initializers that are of strings.
  // What PyTorch's exporter says of initializers: "PARAMETER", "BUFFER", ...
  std::map<std::string_view, std::string_view> kinds;
  std::vector<NodeDef> nodes;  // Each comes after those whose outputs it reads.
  Names outputs;
  Names captures;  // What the graph reads from those around it.
};

struct FunctionDef {
  GraphDef body;
  Names attributes;  // Those that have no default.
  std::vector<Attribute> defaults;
  Opsets opsets;
  bool is_from_library = false;
};

// An operator in a user's shared library.
struct KernelDef {
  const KernelLibrary* library;
  const ingot_op* op;
};

// One of a model's `training_info`. Its graph also reads the main one's inputs and initializers.
struct AlgorithmDef {
  GraphDef graph;
  std::map<std::string_view, std::string_view>
      updates;  // Outputs, by the initializer they replace.
};

struct Model {
  GraphDef graph;
  std::map<OperatorId, FunctionDef> functions;
  Opsets opsets;
  std::string_view file;
  const onnx_ModelProto* proto = nullptr;
  std::shared_ptr<const void> storage;
  std::vector<std::string> data_files;
  std::map<std::string_view, int64_t> configurations;  // The number of devices in each.
  std::string_view producer;
  std::map<std::string_view, std::string_view> metadata;  // The model's and its main graph's.
  std::map<std::string_view, AlgorithmDef> algorithms;    // By the names of their graphs.

  // From --op-library. Its definitions, of either kind, take the place of Ingot's own.
  std::map<OperatorId, KernelDef> kernels;
  std::set<OperatorId> user_defined;
  std::vector<std::shared_ptr<const void>> libraries;
};

// Rejects a file that is not an ONNX model, saying what it is instead.
Model ReadModel(const std::string& path);
// Only the functions of a model, or the one function that the file holds.
Model ReadFunctions(const std::string& path);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_FILE_ONNX_MODEL_H_
